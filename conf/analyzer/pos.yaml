defaults:
  - /_defaults@_here_: pos

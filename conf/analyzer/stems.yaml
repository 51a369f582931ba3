defaults:
  - /_defaults@_here_: stems

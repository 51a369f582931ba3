# Hydra's basic sweeper, with a shorter validation before the launch.
defaults:
  - basic

_target_: hydra_plugins.topicseg_plugins.GroupValidatingSweeper

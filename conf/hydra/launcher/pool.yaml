# hydra/launcher=pool: a process for each core of this machine
_target_: hydra_plugins.topicseg_plugins.PoolLauncher

# One run: a segmenter on a corpus. `experiment=NAME` runs a whole study instead.
defaults:
  - corpus: english
  - analyzer: lemmas
  - segmenter: f06t
  - experiment: null
  - override hydra/sweeper: grid
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

count_given: false  # tell the segmenter the number of reference segments
cache: true  # false recomputes the stored predictions
out: results  # the output directory of a study

hydra:
  # The directory is named after the command, so a rerun replaces its own results.
  run:
    dir: outputs/run-${command_digest:}
  sweep:
    dir: outputs/sweep-${command_digest:}
    subdir: ${hydra.job.num}
  output_subdir: null  # summary.csv says what was run
  job:
    name: topicseg
  callbacks:
    output_directory:
      _target_: topicseg.experiments.sweeps.OutputDirectoryCallback
  help:
    app_name: python -m topicseg.experiments
    header: Run a segmenter on a corpus; with -m and lists of values, sweep.

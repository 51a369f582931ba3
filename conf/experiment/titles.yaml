# @package _global_
study: topicseg.experiments.studies.titles.run_titles
command: topicseg reproduce titles
subdirectory: titles

split: test
titled: [textbooks, manuals, podcasts]
spoken: [podcasts, talks]
words_a_minute: 150

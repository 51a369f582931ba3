# @package _global_
study: topicseg.experiments.studies.leaderboard.run_leaderboard
command: make leaderboard
subdirectory: leaderboard
writes: [scores.csv, speed.csv, published.csv, published.tex, overview.tex, samples.tex, corpora.tex,
         supervised.tex, figures/heatmap.png, figures/heatmap.pdf,
         figures/speed.png, figures/speed.pdf]
launcher: []  # `topicseg reproduce` puts the overrides of Hydra's launcher here
segment_bounds: true  # tuning keeps half to twice the reference's number of segments

catalogue: [wiki50, cities, elements, wiki300, choi, clinical, manifesto, stargazer,
            dialseg, tiage, superdialseg, qmsum, vcsum,
            wikipedia-en, wikipedia-levels, wikipedia-de, wikipedia-fr, wikipedia-ru,
            textbooks, manuals, guides, handbook, mdn, tutorials,
            talks, lectures, podcasts, podcasts-de,
            fact_sheets, english, french, wiki50-all, wikipedia-en-paragraphs]

# A system is tuned unless `untuned` names it; NAME_tuned is then its tuned row.
systems: [learned, learned_tuned, recurring, u00, bayesseg, c99, lcseg, f06, f06t, f06c,
          texttiling, texttiling_star, transformer, none, all, even, random]
untuned: [learned, recurring, recurring_embed, transformer, langchain, llamaindex, chonkie]
beside_published: [learned, learned_tuned, recurring, u00, none]

# A supervised system is trained anew on each corpus, so it runs only on those that take under an
# hour each on one core. It has a table of its own, and counts in no mean.
supervised:
  transformer: [tiage, superdialseg, manuals, handbook, fact_sheets]
beside_supervised: [learned, u00, none]

# The training corpora of the systems whose `trained_on` describes them instead of naming them.
training_corpora:
  recurring: &recurring [english, french, wikipedia-en, textbooks, manuals, talks]
  recurring_embed: *recurring

# The slow systems run on samples of a few corpora with short documents, beside some of the others.
sampled: [wiki50, elements, dialseg, tiage, superdialseg]
slow: [recurring_embed, c99_embed, cosine_embed, kernel_embed, langchain, langchain_tuned,
       llamaindex, llamaindex_tuned, chonkie, chonkie_tuned]
beside_slow: [learned, learned_tuned, u00, none]
sample: {test: 45000, dev: 40000}  # characters, but never fewer than 30 documents
timed: {fast: 300000, slow: 15000}  # characters of the first corpus

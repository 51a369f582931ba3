# The recipe of the default `learned` model. Weights are relative and measured in units: `share` for
# unmodified documents, `collages` for concatenated excerpts, `books` for concatenated documents.
# `label_noise` is the probability that a boundary, converted from a time, is up to two units off.
recipe:
  steps: 22000
  cooldown: 0.6
  dropout: 0.15
  decay: 0.15
  batch: 2000
  words: 84000
  width: 96
  encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
corpora:
  wikipedia-en: {share: 27, collages: 5, books: 0.3}
  wikipedia-levels: {share: 19, collages: 1, books: 0.3}
  wikipedia-de: {share: 3, collages: 0.4}
  wikipedia-fr: {share: 1.8, collages: 0.3}
  wikipedia-ru: {share: 1.4, collages: 0.2}
  textbooks: {share: 1.4, collages: 0.6, books: 0.4}
  manuals: {share: 0.7, collages: 0.3, books: 0.1}
  guides: {share: 0.2, collages: 0.1}
  handbook: {share: 0.15, collages: 0.1}
  mdn: {share: 0.9, collages: 0.2}
  tutorials: {share: 0.6, collages: 0.1}
  fact_sheets: {share: 0.3, collages: 0.2}
  podcasts: {share: 19, collages: 1.5, books: 3.2, speech: true, label_noise: 0.35}
  podcasts-de: {share: 0.7, collages: 0.1, speech: true, label_noise: 0.35}
  talks: {share: 2.8, collages: 1.6, books: 1.6, speech: true}
  qmsum: {share: 1.8, speech: true}
  tiage: {share: 0.2, collages: 0.15}
  superdialseg: {share: 0.8, collages: 0.5}
# A second, short run from that model, with these changes. It sharpens the boundaries of speech.
fine_tuning:
  recipe: {steps: 1800, rate: 0.6, cooldown: 0.9, dropout: 0.06, seed: 1}
  corpora:
    podcasts: {share: 28, books: 1.5}
    talks: {collages: 1.2, books: 1}
    qmsum: {share: 3}

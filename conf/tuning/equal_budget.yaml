# Each system tries the product of its lists on development documents, then as many settings again:
# beyond an edge that holds the best value, or between values. Every product has the same size.
f06: &dice
  window: [3, 4, 5, 6]
  alpha: [-1.0, -0.5, 0.0, 0.3, 0.6, 0.9]
f06t: *dice
f06c:
  network_use: [cohesion, topics, both]
  window: [3, 4]
  alpha: [-0.5, 0.0, 0.6, 0.9]
texttiling:
  window: [4, 5, 6, 10]
  alpha: [-1.0, -0.5, 0.0, 0.25, 0.5, 1.0]
texttiling_star:
  unit: [sequence, sentence]
  window: [3, 4, 6]
  smoothing_rounds: [0, 1]
  alpha: [-0.5, 0.6]
lcseg:
  window: [2, 3]
  hiatus: [5, 11]
  min_distance: [0, 2]
  alpha: [-0.5, 0.5, 1.0]
c99:
  mask: [7, 11, 15, 21]
  c: [0.6, 0.9, 1.2, 1.6, 2.2, 3.0]
u00:
  penalty: [0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65,
            0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 9.0]
bayesseg:
  prior: [0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6,
          0.7, 0.8, 0.9, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 9.0, 15.0]
c99_embed:
  mask: [11, 21, 31, 51]
  c: [0.4, 0.8, 1.2, 1.6, 2.2, 3.0]
cosine_embed:
  window: [2, 3, 4, 6]
  alpha: [-1.0, -0.5, 0.0, 0.5, 0.9, 1.4]
kernel_embed:
  penalty: [0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8,
            1.9, 2.0, 2.2, 2.4, 2.7, 3.0, 3.5, 4.0, 5.0, 6.0, 8.0, 12.0]
langchain: &percentiles
  percentile: [30, 35, 40, 45, 50, 55, 60, 64, 68, 72, 75, 78,
               81, 84, 86, 88, 90, 92, 94, 95, 96, 97, 98, 99]
llamaindex: *percentiles
chonkie:
  threshold: [0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8]
  chunk_size: [512, 2048, 8192]

init: ../3/extract
data: [cafes.jsonl, plain.jsonl]
model: {topic_embedder: embedder, opinion_threshold: 0.4}
train:
  epochs: 8
  mix:
    plain.jsonl: {complaints: 0.5, others: 0.25, aspects: false}

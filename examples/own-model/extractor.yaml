model: {name: word-tagger}
train: {epochs: 8, learning_rate: 0.1}

model: {name: nearby-words, radius: 3}
train: {epochs: 8, learning_rate: 0.03}

# An extractor to start from in any domain, on RoBERTa-base. It trains on reviews of restaurants, laptops and four
# kinds of Amazon product.
extends: extract
data: rest14+lap14+aste-14res+aste-14lap+mams+dmaste-electronics+dmaste-beauty+dmaste-fashion+dmaste-home

model:
  categories: false  # only the restaurant data has categories

train:
  epochs: 3

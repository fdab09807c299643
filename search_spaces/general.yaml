# A finder to start from in any domain, on RoBERTa-base: restaurants, laptops and four kinds of product.
extends: extract
data: rest14+lap14+aste-14res+aste-14lap+mams+dmaste-electronics+dmaste-beauty+dmaste-fashion+dmaste-home

model:
  categories: false  # only the restaurants have any

train:
  epochs: 3

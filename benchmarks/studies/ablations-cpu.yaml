# Which part of graph fusion gains, at half the size of english-cpu.yaml.
corpus: $ERNIE_KIT_DATA/en/wiki_featured
graph: $ERNIE_KIT_DATA/en/wikidata/triples.tsv.gz
names: $ERNIE_KIT_DATA/en/wikidata/names.tsv.gz
titles: $ERNIE_KIT_DATA/en/wikidata/titles.tsv.gz
base: sentence-transformers/all-MiniLM-L6-v2
steps: 500
batch_tokens: 2048
set:
  objectives.nsp: 1
  training.max_length: 128
  training.lr: 3.0e-4
  training.validation_tokens: 20000
  runtime.validate_every: 500
  fusion.transe: {epochs: 8}
seeds: 3
variants:
  ernie-thu:
  thu without dEA: {variant: ernie-thu, set: {objectives.dea: 0}}
  thu without entity input: {variant: ernie-thu, finetune: {links: none}}
tasks:
  Wiki80:
    task: relation
    train: $ERNIE_KIT_DATA/en/wiki80/train_0.1.txt.gz
    test: $ERNIE_KIT_DATA/en/wiki80/dev.txt.gz
    finetune: {dev_every: 10, batch_size: 32, lr: 3.0e-4, epochs: 2}

# Knowledge masking and graph fusion, at a size that two CPU cores can run.
corpus: $ERNIE_KIT_DATA/en/wiki_featured
graph: $ERNIE_KIT_DATA/en/wikidata/triples.tsv.gz
names: $ERNIE_KIT_DATA/en/wikidata/names.tsv.gz
titles: $ERNIE_KIT_DATA/en/wikidata/titles.tsv.gz
facts: $ERNIE_KIT_DATA/en/facts/facts.jsonl.gz
base: sentence-transformers/all-MiniLM-L6-v2
steps: 1000
batch_tokens: 2048
set: {objectives.nsp: 1, training.max_length: 128, training.lr: 3.0e-4, training.validation_tokens: 40000, runtime.validate_every: 1000}
seeds: 3
variants: [ernie-thu, ernie-1]
tasks:
  Wiki80:
    task: relation
    train: $ERNIE_KIT_DATA/en/wiki80/train_0.1.txt.gz
    test: $ERNIE_KIT_DATA/en/wiki80/dev.txt.gz
    finetune: {dev_every: 10, batch_size: 32, lr: 2.0e-4, epochs: 3}

# Masking, graph fusion and ERNIE 2.0's schedules. A 6 x 512 encoder learns from text first; each variant goes on from it.
corpus: $ERNIE_KIT_DATA/en/wiki_featured
graph: $ERNIE_KIT_DATA/en/wikidata/triples.tsv.gz
names: $ERNIE_KIT_DATA/en/wikidata/names.tsv.gz
titles: $ERNIE_KIT_DATA/en/wikidata/titles.tsv.gz
facts: $ERNIE_KIT_DATA/en/facts/facts.jsonl.gz
base: google-bert/bert-base-uncased
scratch: small
start: {training.steps: 2000, training.lr: 7.0e-4, training.optimizer: muon}
steps: 600
batch_tokens: 32768
set: {training.max_length: 128, training.lr: 3.0e-4, runtime.validate_every: 600}
seeds: 3
variants:
  ngram: {variant: bert, set: {masking.strategy: ngram}}
  ernie-1:
  ernie-thu:
  thu without dEA: {variant: ernie-thu, set: {objectives.dea: 0}}
  thu without entity input: {variant: ernie-thu, finetune: {links: none}}
  thu with dEA weight 1: {variant: ernie-thu, set: {objectives.dea: 1}}
  thu fusing from layer 1: {variant: ernie-thu, set: {fusion.layers: [mix, norm, norm, norm, norm, norm]}}
  thu with 512-wide vectors: {variant: ernie-thu, set: {fusion.width: 512}}
  thu with entity dropout: {variant: ernie-thu, finetune: {entity_dropout: 0.3}}
  ernie-2:
  ernie-2 sequential: {variant: ernie-2, set: {schedule.kind: sequential}}
  ernie-2 all at once: {variant: ernie-2, set: {schedule.kind: multitask}}
tasks:
  Wiki80:
    task: relation
    train: $ERNIE_KIT_DATA/en/wiki80/train_0.1.txt.gz
    test: $ERNIE_KIT_DATA/en/wiki80/dev.txt.gz
    finetune: {dev_every: 10, batch_size: 64, lr: 2.0e-4, epochs: 8}
  Open Entity:
    task: typing
    train: $ERNIE_KIT_DATA/en/open_entity/train.json.gz
    dev: $ERNIE_KIT_DATA/en/open_entity/dev.json.gz
    test: $ERNIE_KIT_DATA/en/open_entity/test.json.gz
    finetune: {batch_size: 64, lr: 2.0e-4, epochs: 8}

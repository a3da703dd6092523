# Words against characters, and word-aligned attention against none and against random words.
corpus: $ERNIE_KIT_DATA/zh/zhwiki_2019
base: google-bert/bert-base-chinese
steps: 300
batch_tokens: 32768
seeds: 3
set: {training.max_length: 256}
variants:
  wobert: {tasks: [TNEWS, ChnSentiCorp, UNER, CSL]}
  word attention:
    variant: bert
    finetune: {word_attention: true}
    tasks: [TNEWS, ChnSentiCorp, UNER, CMRC]
  random word attention:
    variant: bert
    finetune: {segmenters: [random]}
    tasks: [TNEWS, ChnSentiCorp, UNER]
tasks:
  TNEWS:
    task: classify
    train: $ERNIE_KIT_DATA/zh/tnews/train_few_all.json.gz
    dev: $ERNIE_KIT_DATA/zh/tnews/dev_few_all.json.gz
    test: $ERNIE_KIT_DATA/zh/tnews/test_public.json.gz
    finetune: {batch_size: 32, lr: 5.0e-5, epochs: 4}
  ChnSentiCorp:
    task: classify
    train: $ERNIE_KIT_DATA/zh/chnsenticorp/train.tsv.gz
    dev: $ERNIE_KIT_DATA/zh/chnsenticorp/dev.tsv.gz
    test: $ERNIE_KIT_DATA/zh/chnsenticorp/test.tsv.gz
    finetune: {batch_size: 96, lr: 6.0e-5, epochs: 2}
  UNER:
    task: tag
    train: $ERNIE_KIT_DATA/zh/uner_gsdsimp/zh_gsdsimp-ud-train.iob2.gz
    dev: $ERNIE_KIT_DATA/zh/uner_gsdsimp/zh_gsdsimp-ud-dev.iob2.gz
    test: $ERNIE_KIT_DATA/zh/uner_gsdsimp/zh_gsdsimp-ud-test.iob2.gz
    finetune: {batch_size: 64, lr: 1.0e-4, epochs: 3}
  CMRC:
    task: span
    train: $ERNIE_KIT_DATA/zh/cmrc2018/cmrc2018_dev.json.gz
    test: $ERNIE_KIT_DATA/zh/cmrc2018/cmrc2018_trial.json.gz
    finetune: {batch_size: 32, lr: 6.0e-5, epochs: 2}
  CSL:
    task: generate
    train: $ERNIE_KIT_DATA/zh/csl/dev.tsv.gz
    test: $ERNIE_KIT_DATA/zh/csl/test.tsv.gz
    finetune: {batch_size: 32, lr: 1.0e-4, epochs: 8}

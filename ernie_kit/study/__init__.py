"""Tools that measure whether the knowledge helped: probes of one model, and comparisons of recipes.

The words that this package uses:

- A *study* is the YAML file that describes a comparison.
- A *variant* is one entry under the study's `variants`: a built-in recipe, with any settings changed.
- The *control* is the variant `bert`, which is plain continued pretraining. The others are compared with it.
- A *trial* is the fine-tuning of one variant on one task with one seed.
- A *probe* asks a pretrained model to fill in hidden tokens, with no fine-tuning. A *cloze* is one such
  question.
"""

"""Encoders with random weights, saved as the Hub has them. A text's features say which words it holds."""

import json

import torch
import transformers as hf
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WORDS = "a photo of fruit apple fuji melrose pear anjou bosc mango weed snake parkinsonia ripe small fresh wild query"
SIZES = {"hidden_size": 96, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VOCABULARY = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS.split()])}


def _save_tokenizer(folder):
    tokenizer = Tokenizer(models.WordPiece(VOCABULARY, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]").save_pretrained(folder)


def sentence_model(folder, files=None):
    """`files` holds the JSON of any of sentence-transformers' files, by path."""
    torch.manual_seed(0)
    network = hf.BertModel(hf.BertConfig(vocab_size=len(VOCABULARY), max_position_embeddings=16, **SIZES))
    network.embeddings.word_embeddings.weight.data *= 10
    network.eval().save_pretrained(folder)
    _save_tokenizer(folder)
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return network


def paired_model(folder, kind):
    """A SigLIP or a CLIP."""
    torch.manual_seed(0)
    text = SIZES | {"vocab_size": len(VOCABULARY), "max_position_embeddings": 12, "eos_token_id": 3, "bos_token_id": 2}
    towers = {"text_config": text, "vision_config": SIZES | {"image_size": 32, "patch_size": 16}}
    model = getattr(hf, f"{kind}Model")(getattr(hf, f"{kind}Config")(**towers)).eval()
    model.save_pretrained(folder)
    hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    _save_tokenizer(folder)
    return model

"""Text, and the models for it."""

import tempfile
from typing import Any

from .table import require, step, use


def _small_bert() -> Any:
    transformers = use("transformers")
    sizes = {"vocab_size": 8, "hidden_size": 8, "intermediate_size": 8}
    config = transformers.BertConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    return transformers.BertModel(config)


def _words() -> Any:
    return use("torch").ones(1, 4).long()


@step("transformers", "tokenizer")
def _transformers_tokenizer() -> object:
    return use("transformers").AutoTokenizer


@step("transformers", "model", needs="torch")
def _transformers_model() -> None:
    transformers = use("transformers")
    require(transformers.is_torch_available(), "it turns its models off with this torch")
    _small_bert()(_words())
    getattr(transformers, "LlamaForCausalLM", None)


@step("transformers", "saving and loading", needs="torch", side=True)
def _transformers_loading() -> None:
    folder = tempfile.mkdtemp()
    _small_bert().save_pretrained(folder)
    use("transformers").BertModel.from_pretrained(folder)


@step("transformers", "pipeline", needs="torch", side=True)
def _transformers_pipeline() -> object:
    return use("transformers").pipeline


@step("transformers", "trainer", needs="torch accelerate", side=True)
def _transformers_trainer() -> object:
    return use("transformers").Trainer


@step("peft", "adapter", needs="torch transformers")
def _peft() -> None:
    peft = use("peft")
    peft.get_peft_model(_small_bert(), peft.LoraConfig(target_modules=["query"]))(_words())


@step("trl", "trainer", needs="torch transformers")
def _trl() -> object:
    return use("trl").SFTTrainer


@step("sentence_transformers", "similarity", needs="torch")
def _sentence_transformers() -> None:
    library, torch = use("sentence_transformers"), use("torch")
    library.util.cos_sim(torch.ones(1, 4), torch.ones(1, 4))


@step("datasets", "table")
def _datasets() -> None:
    table = use("datasets").Dataset.from_dict({"a": [1, 2]})
    table.map(lambda row: {"b": row["a"]})[0]


@step("tokenizers", "encoding")
def _tokenizers() -> None:
    tokenizers = use("tokenizers")
    tokenizers.Tokenizer(tokenizers.models.BPE()).encode("a")


@step("huggingface_hub", "client")
def _hub() -> object:
    return use("huggingface_hub").hf_hub_download


@step("spacy", "tokenizer", after="torch")
def _spacy() -> None:
    use("spacy").blank("en")("a b")


@step("gensim", "word vectors")
def _gensim() -> None:
    use("gensim.models").Word2Vec([["a", "b"]], min_count=1, workers=1)


@step("vllm", "engine", needs="torch")
def _vllm() -> object:
    return use("vllm").LLM

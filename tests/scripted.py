"""Models whose behaviour a test can predict or dictate. They take the place of every local model, in this process.

The encoder is a bag of hashed words, the reranker counts shared words, NLI asks whether the premise holds the
hypothesis's last word, and the reader says what `reply` gives for its prompt.
"""

import json
import math
import re
from itertools import count

import numpy as np
from rich.console import Console

from sigmavortex.chat.messages import Completion, as_plain_text
from sigmavortex.chat.replies import checked
from sigmavortex.executors.opening import Where
from sigmavortex.hashing import text_key
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.model_io import CAUSAL_SIZE, SYNTACTIC_SIZE, Failure, Parse, unit_length
from sigmavortex.models import resolving
from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running.runner import run_plan
from sigmavortex.storage import Location
from sigmavortex.text import words


def bag(text, size):
    vector = np.full(size, 0.01, np.float32)
    np.add.at(vector, [text_key(word) % size for word in set(words(text))], 1)
    return unit_length(vector)


def length_of(messages):
    return sum(len(message["content"].split()) for message in messages)


def said(text, probability=1.0, **fields):
    """A reply whose tokens are its words. `probability` is that of each, or a function of the word."""
    tokens = re.findall(r"\s*\S+", text)
    chances = [probability(token.strip()) if callable(probability) else probability for token in tokens]
    return Completion(text, False, None, len(tokens), tokens, list(map(math.log, chances)))._replace(**fields)


class ScriptedModels:
    def __init__(self, folder, monkeypatch):
        self.folder, self._numbers = folder, count()
        # From the whole prompt to a text, a `said(...)` or a Failure.
        self.reply = lambda prompt: " ".join(re.findall(r"[A-Z]\w+", prompt)[3:5])
        self.fails = lambda method, given: False
        # What was computed: the method and its input. And the kinds of the models that were loaded.
        self.calls, self.loaded = [], []
        monkeypatch.setattr(resolving, "resolve", self._resolve(resolving.resolve))
        monkeypatch.setattr(resolving, "prepare", lambda spec: None)
        monkeypatch.setattr(resolving, "load", self._load(resolving.load))

    def run(self, out=None, cache="cache", **job):
        """Runs the demo set unless the job names another."""
        job = {"datasets": ["demo"], "report": False, "folder": self.folder} | job
        out, cache = self.folder / (out or f"run-{next(self._numbers)}"), Location.of(self.folder / cache)
        return RunFolder(run_plan(make_plan(load_job(job)), out, cache, Console(quiet=True), Where(in_process=True)))

    def dataset(self, question, passages, answer="", gold=()):
        """One question over a corpus of titles and texts."""
        paragraphs = [{"title": name, "text": text, "is_supporting": name in gold} for name, text in passages.items()]
        path = self.folder / f"questions-{next(self._numbers)}.jsonl"
        path.write_text(json.dumps({"id": "q", "question": question, "answer": answer, "paragraphs": paragraphs}))
        return [{"name": "own", "path": str(path)}]

    def inputs(self, method):
        return [given for name, given in self.calls if name == method]

    @staticmethod
    def _resolve(real):
        def resolve(spec, on_gpu, records=None):
            if not spec.is_loaded_here:
                return real(spec, on_gpu, records)
            width = {"dimension": 256} if spec.kind == "encoder" else {}
            return spec.model_copy(update={"revision": "scripted", "precision": "int8"} | width)

        return resolve

    def _load(self, real):
        def load(spec, threads):
            self.loaded.append(spec.kind)
            return self if spec.is_loaded_here else real(spec, threads)

        return load

    def _each(self, method, inputs, compute):
        self.calls += [(method, given) for given in inputs]
        return [Failure("scripted to fail") if self.fails(method, given) else compute(given) for given in inputs]

    def encode_queries(self, texts):
        return self._each("encode_queries", texts, lambda text: bag(text, 256).tobytes())

    def encode_passages(self, texts):
        return self._each("encode_passages", texts, lambda text: bag(text, 256).tobytes())

    def passage_vectors(self, texts):
        return np.stack(self._each("passage_vectors", texts, lambda text: bag(text, 256)))

    def are_too_long(self, texts):
        return [len(text.split()) > 256 for text in texts]

    def parse(self, texts):
        def parse(text):
            arms = np.concatenate([bag(text, SYNTACTIC_SIZE), bag(text, CAUSAL_SIZE)])
            return Parse(arms.tobytes(), sorted(map(text_key, set(re.findall(r"[A-Z]\w+", text)))), len(text) % 5 / 100)

        return self._each("parse", texts, parse)

    def spans(self, texts):
        return self._each("spans", texts, lambda text: [[name.span() for name in re.finditer(r"[A-Z]\w+", text)], []])

    def rerank(self, pairs):
        return self._each("rerank", pairs, lambda pair: float(len(set(words(pair[0])) & set(words(pair[1])))))

    def entail(self, pairs):
        return self._each("entail", pairs, lambda pair: 0.1 + 0.7 * (words(pair[1])[-1] in words(pair[0])))

    def fit(self, requests):
        return [fit_passages(request, length_of) for request in requests]

    def read(self, requests):
        def read(request):
            reply = self.reply(as_plain_text(request.messages))
            reply = said(reply, 0.9) if isinstance(reply, str) else reply
            if isinstance(reply, Failure):
                return reply
            return checked(reply._replace(prompt_tokens=length_of(request.messages)), request)

        return self._each("read", requests, read)

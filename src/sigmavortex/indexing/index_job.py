"""Building a job's indices in a folder of the user's, once for many jobs."""

from pathlib import Path

from rich.console import Console

from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor
from sigmavortex.executors.progress import bar
from sigmavortex.index.folder import IndexFolder
from sigmavortex.indexing import agreement
from sigmavortex.indexing.building import build_indices
from sigmavortex.indexing.embeddings import Embeddings
from sigmavortex.indexing.model_placement import place_models
from sigmavortex.indexing.named_index import IMPORTED, StoredModel, bind_named_index, encoders_of, records
from sigmavortex.indexing.passages import corpus_location, stored_passages
from sigmavortex.jobs.plan import Plan
from sigmavortex.storage import Location
from sigmavortex.terminal import plain


def with_index_folder(plan: Plan, out: Location) -> Plan:
    if out.fs.isfile(out.url):
        raise InputError(f"{out} is a file. --out takes a folder.")
    return plan.with_index_path(str(out))


def open_embeddings(plan: Plan, path: Path) -> Embeddings:
    """Refuses what needs no model to be refused."""
    corpora = {dataset.corpus_fingerprint: dataset.corpus for dataset in plan.datasets}.values()
    if len(corpora) > 1 or any(not corpus.file or corpus.held for corpus in corpora):
        raise InputError("--embeddings needs one corpus that is a table of passages: `corpus: FILE`, no distractors.")
    if any(corpus.chunk_words for corpus in corpora):
        raise InputError("--embeddings has one vector for each row of the corpus, so `chunk_words` cannot be set.")
    if len(encoders := encoders_of(plan)) != 1:
        raise InputError(f"--embeddings needs a job whose systems use one encoder, and these use {len(encoders)}.")
    return Embeddings(path)


def build_named(
    plan: Plan, executor: Executor, cache: Location, console: Console, embeddings: Embeddings | None = None
) -> dict[str, IndexFolder]:
    """Adds to the plan's `index.path` whatever its systems need and the folder lacks. By data set."""
    plan = place_models(plan, executor, roles=("encoder", "parser"))
    if embeddings:
        _import(plan, embeddings, executor, console)
    plan = bind_named_index(plan, executor, may_add=True)
    built = build_indices(plan, executor, cache, console)
    for note in (*plan.notes, *built.notes):
        console.print(plain(note), markup=False, highlight=False)
    return built.folders


def _import(plan: Plan, embeddings: Embeddings, executor: Executor, console: Console) -> None:
    (encoder,), dataset = encoders_of(plan), plan.datasets[0]
    folder = stored_passages(dataset, plan.job.index, corpus_location(str(plan.job.index.path), dataset))
    executor.check_shared(folder.location / "index.json")
    imported = StoredModel.of(encoder)._replace(key=embeddings.key(), made=IMPORTED)
    if any(held.is_meant_for(encoder) and held.key != imported.key for held in records(folder.location, encoder)):
        raise InputError(f"{folder.location} already holds other vectors of the {encoder.label}. Choose another --out.")
    part = imported.part(encoder)
    if lacking := folder.lacks(part):
        sample = agreement.sample_rows(folder, folder.shards)
        encoded = executor.submit(agreement.encode_rows, folder, encoder, sample).result()
        rows = embeddings.rows_for(dataset.corpus, folder, encoded.shape[1])
        given = embeddings.vectors(rows[sample], encoder.gives_unit_vectors)
        # Another encoder's vectors, or rows in another order, would give quietly meaningless results.
        if difference := agreement.difference(given, encoded, agreement.LEAST_COSINE_OF_IMPORTED):
            raise InputError(
                f"The vectors of {embeddings.path} do not agree with the {encoder.label}: {difference}. They must come "
                "from that encoder, with its prefix, pooling and similarity, in the corpus file's row order."
            )
        with bar(console, "Importing vectors", folder.size, folder.size - folder.count(lacking)) as advance:
            embeddings.write(folder, part, rows, advance)
    imported.record(folder.location, encoder)

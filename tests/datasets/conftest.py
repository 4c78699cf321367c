import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes, or records as JSON Lines, and returns the path."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def hotpot():
    return {
        "_id": "h1",
        "question": "Which lake does the river of Hollowick reach?",
        "answer": "Lake Veyra",
        "type": "bridge",
        "level": "hard",
        "supporting_facts": [["Hollowick", 0], ["River Anselm", 1], ["River Anselm", 902]],
        "context": [
            ["Marlstow", ["Marlstow is a mill town."]],
            ["Hollowick", ["Hollowick is on the Anselm.", "", " It holds a fair."]],
            ["River Anselm", ["The Anselm is a river.", " It reaches Lake Veyra."]],
        ],
    }


@pytest.fixture
def musique():
    def record(name="2hop__1_2", second_hop="The Anselm reaches Lake Veyra."):
        texts = [("Hollowick", "Hollowick is on the Anselm."), ("Anselm", "Anselm is also a cheese.")]
        texts += [("Anselm", second_hop)] if second_hop else []
        first, second = map(int, name.partition("__")[2].split("_"))
        return {
            "id": name,
            "question": f"Which lake does the river of town {first} reach?",
            "answer": "Lake Veyra",
            "answer_aliases": ["Veyra"],
            "answerable": bool(second_hop),
            "paragraphs": [
                {"idx": index, "title": title, "paragraph_text": text, "is_supporting": index != 1}
                for index, (title, text) in enumerate(texts)
            ],
            "question_decomposition": [
                {"id": first, "paragraph_support_idx": 0},
                {"id": second, "paragraph_support_idx": 2 if second_hop else None},
            ],
        }

    return record

"""The script that takes the prompts from a user's copy of FlashRAG, on files with its layout and other words."""

import runpy

from sigmavortex.chat.messages import SLOT, from_user
from sigmavortex.jobs.configs import expand
from sigmavortex.jobs.job_file import load_job
from sigmavortex.locations import BUILTIN
from sigmavortex.stages.prompts import question_messages

FILES = {
    "flashrag/prompt/base_prompt.py": """
import absent
class PromptTemplate:
    base_system_prompt = ("Read " "this: {reference}")
    base_user_prompt = "Q: {question}"
""",
    "examples/methods/run_exp.py": """
def other(args):
    Template(system_prompt="Wrong.")
def zero_shot(args):
    Template(config=args, system_prompt="Recall.", user_prompt="Ask: {question}")
""",
}


def test_each_prompt_keeps_its_words_and_its_role(tmp_path):
    for name, source in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(source)
    job = runpy.run_path(str(BUILTIN / "examples/flashrag_prompts.py"))["job_with_prompts_of"](tmp_path)
    closed_book, naive = (config.settings for config in expand(load_job(job))[0])
    assert question_messages(closed_book.prompt, "Why?", False) == [
        {"role": "system", "content": "Recall."},
        from_user("Ask: Why?"),
    ]
    assert question_messages(naive.prompt, "Why?", True) == [
        {"role": "system", "content": f"Read this: {SLOT}\n"},
        from_user("Q: Why?"),
    ]
    assert naive.reader.max_input_tokens == 2048

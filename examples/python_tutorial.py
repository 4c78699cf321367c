"""Which of 25 model-written questions pass the σ gate on Python's tutorial, from Debian's python3.11-doc."""

from sigmavortex import Pipeline

TUTORIAL = "/usr/share/doc/python3.11/html/_sources/tutorial"
COVERED = [
    "Which module is used to create virtual environments?",
    "How do I handle an exception?",
    "What does the pass statement do?",
    "How can I read a file line by line?",
    "Why is 0.1 + 0.2 not exactly 0.3?",
    "What is a list comprehension?",
    "What is the difference between a tuple and a list?",
    "How do I install a package with pip?",
    "What is a lambda expression?",
    "Where does Python look for modules?",
    "What is a generator?",
    "How do I format a string?",
    "Does Python support multiple inheritance?",
    "What is the language named after?",
    "How do I save data as JSON?",
]
FOREIGN = [
    "What is the best carbonara recipe?",
    "Give me a carbonara recipe.",
    "Who won the 2018 World Cup?",
    "How do I change a flat tyre?",
    "What is the capital of Peru?",
    "What are the symptoms of measles?",
    "How do I prune an apple tree?",
    "When did the Berlin Wall fall?",
    "What do pythons eat in the wild?",
    "How do I declare a lifetime in Rust?",
]

calibrated = Pipeline(TUTORIAL, llm=None)
for pipeline in (calibrated, calibrated.using("sigma_rag")):
    print(pipeline)
    for questions, wanted in ((COVERED, True), (FOREIGN, False)):
        wrong = [result for result in pipeline.query_batch(questions) if result.has_evidence != wanted]
        print(f"  {len(questions) - len(wrong)} of {len(questions)} {'passed' if wanted else 'refused'}")
        for result in wrong:
            print(f"    but not, at {result.sigma:.1f}σ: {result.question}")

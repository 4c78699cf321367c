# Model-written questions on pages of Debian's python3.11-doc. __init__.py describes the layout.
use: fitting
folder: /usr/share/doc/python3.11/html
pages:
  [tutorial/classes, tutorial/errors, tutorial/floatingpoint, tutorial/inputoutput, tutorial/modules, tutorial/venv,
   using/cmdline, faq/design, faq/general, howto/logging, howto/sorting, howto/unicode, howto/sockets, library/csv,
   library/gzip, library/tempfile, library/queue, library/heapq, library/secrets, library/uuid, library/timeit,
   library/shelve, library/textwrap, library/zipapp, library/getpass, library/smtplib]

answered:
  Is 1.2 stored exactly as a float?: [faq/design, is not exactly equal to it, 'no']
  Can an interface change between two alpha releases?: [faq/general, not unexpected to see an interface change, 'yes']
  Which PEP describes how incompatible changes are introduced?: [faq/general, PEP 5 describes the, PEP 5]
  Is the Python logo a trademark?: [faq/general, logo is trademarked, 'yes']
  Can I define my own logging levels?: [howto/logging, Defining your own levels is possible, 'yes']
  What is the default logging level?: [howto/logging, default level is WARNING, WARNING]
  How do I stop logging from collecting the process ID?: [howto/logging, 'it: Set logging.logProcesses to False', logProcesses]
  What does it mean when recv returns zero bytes?: [howto/sockets, side has closed (or is, closed]
  Do I have to call shutdown before closing a socket?: [howto/sockets, explicit shutdown is not needed, 'no']
  How often is the key function called for each item in a sort?: [howto/sorting, called exactly once for each, once]
  Which module has itemgetter?: [howto/sorting, The operator module has, operator]
  Which Unicode category does \d match in a string pattern?: [howto/unicode, as \d and \w have, Nd]
  What is the default quoting of a CSV dialect?: [library/csv, defaults to QUOTE_MINIMAL, QUOTE_MINIMAL]
  Which exception does DictWriter raise for a key that is not in fieldnames?: [library/csv, 'value, a ValueError is raised', ValueError]
  How do I tell the CSV writer never to quote fields?: [library/csv, 'type float. csv.QUOTE_NONE: Instructs writer', QUOTE_NONE]
  Which environment variable does getuser look at first?: [library/getpass, 'environment variables LOGNAME, USER, LNAME', LOGNAME]
  What wraps a gzip file that is opened in text mode?: [library/gzip, in an io.TextIOWrapper instance with, TextIOWrapper]
  What is a faster way to decompress gzip data with a single member?: [library/gzip, member the zlib.decompress() function with, zlib.decompress]
  What is the mtime of a GzipFile before any header was read?: [library/gzip, headers is None, None]
  Where in a heap is the smallest element?: [library/heapq, 'is that a[0] is always', 'a[0]']
  What happens when I put an item into a queue that has reached maxsize?: [library/queue, Insertion will block once this, block]
  Which exception is raised when get times out on a queue?: [library/queue, raises the Empty exception if, Empty]
  Which module should I use to make password reset tokens?: [library/secrets, The secrets module provides, secrets]
  How should passwords be stored?: [library/secrets, should be salted and hashed using a, salted and hashed]
  How do I write a shelf's cached entries back to disk?: [library/shelve, 'are supported: Shelf.sync(): Write back', sync]
  Can LMTP connect over a Unix socket?: [library/smtplib, common to use Unix sockets for LMTP, 'yes']
  Can I mix bytes and str in the suffix and prefix of a temporary file?: [library/tempfile, they must be the same type, 'no']
  Since which version can a temporary file's prefix be bytes?: [library/tempfile, 'in version 3.5: suffix, prefix,', '3.5']
  Does indent add the prefix to blank lines by default?: [library/textwrap, do not consist solely of whitespace, 'no']
  How can I wrap many strings more efficiently?: [library/textwrap, creating a TextWrapper instance and, TextWrapper]
  Can I pass a function to timeit in place of a string?: [library/timeit, objects that are callable without arguments, 'yes']
  Which methods call timeit several times for me?: [library/timeit, The repeat() and autorange(), repeat]
  How many bits does time_mid of a UUID have?: [library/uuid, the next 16 bits of, '16']
  How many integer fields does a UUID have?: [library/uuid, of the six integer fields, six, '6']
  Which DLL must users have on their PATH to run my zipapp executable on Windows?: [library/zipapp, users have python3.dll on their, python3.dll]
  Can a class be defined inside an if statement?: [tutorial/classes, class definition in a branch of an if statement, 'yes']
  Is an exception raised again if the finally block returns?: [tutorial/errors, exceptions are not re-raised, 'no']
  Can an exception group hold exception types?: [tutorial/errors, 'must be instances, not types', 'no']
  Which module should I use for accounting arithmetic?: [tutorial/floatingpoint, try using the decimal module, decimal]
  How can I represent one third exactly?: [tutorial/floatingpoint, by the fractions module which, fractions]
  From which version does Python display the shortest form of a float?: [tutorial/floatingpoint, 'with Python 3.1, Python (on', '3.1']
  How do I open a file in binary mode?: [tutorial/inputoutput, Appending a 'b' to the mode, b]
  What is turning a JSON string back into data called?: [tutorial/inputoutput, is called deserializing, deserializing]
  Which tag do optimized compiled modules have in their names?: [tutorial/modules, have an opt- tag and, opt-]
  Which script activates a virtual environment in the fish shell?: [tutorial/venv, activate.csh and activate.fish scripts you, activate.fish]
  Which environment variable controls the hash seed?: [using/cmdline, 'PYTHONHASHSEED: If this', PYTHONHASHSEED]
  On which operating system does PYTHONEXECUTABLE work?: [using/cmdline, works on macOS, macOS]

unanswered:
  - What is the default number of workers of a ThreadPoolExecutor?
  - Which function runs an asyncio coroutine to completion?
  - How do I make a dataclass immutable?
  - What is the default isolation level of a sqlite3 connection?
  - Which csv function reads an Excel workbook with several sheets?
  - Who wrote the heapq module?
  - How do I generate a version 7 UUID?
  - What is the maximum size of a shelf file on Windows?
  - Can timeit measure the memory that a statement uses?
  - Which gzip option protects the file with a password?
  - How much disk space does a virtual environment take?
  - Which pandas function merges two data frames?
  - What is the default recursion limit?
  - Does smtplib support OAuth tokens from Gmail?
  - How do I make log messages coloured in the terminal?
  - Which textwrap option justifies text to both margins?
  - In which year was Python 3.4 released?
  - How do I show asterisks while a password is typed with getpass?
  - Which argparse action counts how often a flag is given?
  - How many items per second can a Queue handle?
  - How do I sign a zipapp archive?
  - Which strftime code gives the week number?
  - Can I sort a list on the GPU?
  - What is the default backlog of a listening socket on macOS?
  - Which decorator caches the results of a function?

# Model-written questions on pages of Debian's sqlite3-doc. __init__.py describes the layout.
use: fitting
folder: /usr/share/doc/sqlite3
pages:
  [about, amalgamation, atomiccommit, autoinc, backup, cli, datatype3, expridx, faq, foreignkeys, gencol,
   howtocorrupt, inmemorydb, isolation, json1, lang_altertable, lang_analyze, lang_attach, lang_createtrigger,
   lang_datefunc, lang_returning, lang_savepoint, lang_transaction, lang_upsert, lang_vacuum, limits, loadext, mmap,
   partialindex, quirks, rtree, sharedcache, stricttables, tempfiles, threadsafe, uri, wal, whentouse, withoutrowid]

answered:
  Are SQLite transactions safe if the power goes out?: [about, Transactions are ACID even if interrupted, 'yes']
  Can I pay for support for SQLite?: [about, professional support is also available, 'yes']
  What is the highest line number that some debuggers can cope with?: [amalgamation, 'less than 32,768', '32,768']
  How do I build the amalgamation with Visual C++?: [amalgamation, 'this command: nmake /f makefile.msc sqlite3.c', nmake /f makefile.msc]
  Does AUTOINCREMENT guarantee that there are no gaps between ids?: [autoinc, but not that they will be sequential, 'no']
  What rowid does the first row of an empty table get?: [autoinc, a ROWID of 1 is used, '1']
  What does a backup step return when it cannot get the file lock?: [backup, 'fail, returning SQLITE_BUSY immediately', SQLITE_BUSY]
  In which output mode are results printed when the SQL is passed on the command line?: [cli, 'output in list mode, and', list]
  How many integer datatypes does the INTEGER storage class cover?: [datatype3, 'example, includes 7 different integer', '7']
  What flag does my own function need to be usable in an index?: [expridx, unless the SQLITE_DETERMINISTIC flag is, SQLITE_DETERMINISTIC]
  Can an index expression contain a subquery?: [expridx, may not use subqueries, 'no']
  How can I get the key of the row I just inserted?: [faq, function named sqlite3_last_insert_rowid() which will, sqlite3_last_insert_rowid]
  Which function prepares statements that recompile themselves after a schema change?: [faq, statements using sqlite3_prepare_v2() instead of, sqlite3_prepare_v2]
  Since which version does SQLite support foreign keys?: [foreignkeys, SQLite version 3.6.19 (2009-10-14), 3.6.19]
  Can I use window functions in a generated column?: [gencol, 'aggregate functions, window functions', 'no']
  When is the value of a stored generated column calculated?: [gencol, is computed when the row is written, when the row is written, written]
  What kinds of generated columns are there?: [gencol, be either VIRTUAL or STORED, VIRTUAL or STORED]
  Which journal mode helps against corruption from failed syncs?: [howtocorrupt, use SQLite in WAL mode, WAL]
  When is a shared in-memory database deleted?: [inmemorydb, is reclaimed when the last connection to the, when the last connection, last connection]
  Can two processes share an in-memory database?: [inmemorydb, need to be in the same process, 'no']
  Is read_uncommitted enabled by default?: [isolation, pragma is off by default, 'no']
  How do I check that a schema change did not damage the database?: [lang_altertable, Run PRAGMA integrity_check to verify, integrity_check]
  Are transactions across attached databases atomic in WAL mode?: [lang_attach, Transactions involving multiple attached databases are atomic, 'no']
  Do I have to write the s at the end of a date modifier?: [lang_datefunc, end of the modifier names is optional, 'no']
  Which VFS method supplies the time for 'now'?: [lang_datefunc, from the xCurrentTime method of, xCurrentTime]
  Does RETURNING include rows changed by triggers?: [lang_returning, does not report any additional database changes, 'no']
  When are the changes of a nested savepoint written to disk?: [lang_savepoint, until the outermost transaction commits, outermost transaction commits]
  What happens if I run BEGIN inside a transaction?: [lang_transaction, 'transaction will fail with an error, regardless of', fail with an error, fail]
  How can my program tell whether an error rolled back the whole transaction?: [lang_transaction, using the sqlite3_get_autocommit() C-language interface, sqlite3_get_autocommit]
  What happens when the DO UPDATE part of an upsert violates a constraint?: [lang_upsert, INSERT statement rolls back and halts, rolls back]
  What advantage does the backup API have over VACUUM INTO?: [lang_vacuum, API uses fewer CPU cycles and can, fewer CPU cycles, incrementally]
  How many SELECTs can be joined with UNION by default?: [limits, defaults to 500, '500']
  Which setting limits how deeply expressions can be nested?: [limits, The SQLITE_MAX_EXPR_DEPTH parameter determines, SQLITE_MAX_EXPR_DEPTH]
  When is a loadable extension unloaded?: [loadext, invoked sqlite3_load_extension() closes, closes]
  Does memory mapping speed up writes?: [mmap, does not significantly change the performance, 'no']
  Are bound parameters allowed in the WHERE clause of a partial index?: [partialindex, or bound parameters, 'no']
  Which release added STRICT tables?: [quirks, SQLite version 3.37.0 (2021-11-27) introduced, 3.37.0]
  What happens if I modify the shadow tables of an R*Tree?: [rtree, so will corrupt your R*Tree, corrupt]
  Is it recommended to use the shared cache?: [sharedcache, use of shared-cache is discouraged, 'no']
  How many connections to a shared cache can write at the same time?: [sharedcache, At most one connection, one]
  Which error do I get when a value does not fit the type of a strict column?: [stricttables, then an SQLITE_CONSTRAINT_DATATYPE error is, SQLITE_CONSTRAINT_DATATYPE]
  Which pragma decides whether temporary files go to disk or memory?: [tempfiles, by the temp_store pragma, temp_store]
  Can I switch to serialized mode at run time if SQLite was compiled single-threaded?: [threadsafe, it is impossible to enable either multi-thread, 'no']
  Do writers block readers in WAL mode?: [wal, writers and readers can run at the same time, 'no']
  What should I use if many clients access the same database over a network?: [whentouse, Client/Server Applications, client/server]

unanswered:
  - What is the default value of the busy_timeout pragma?
  - Which tokenizer does FTS5 use by default?
  - How many lines of test code does SQLite have?
  - Which encryption algorithm does SQLCipher use for the database file?
  - How many bytes long is the header of a session changeset?
  - Which function computes the median of a column?
  - How much does a SQLite Consortium membership cost per year?
  - Who wrote the R*Tree module?
  - What is the default window frame of a window function?
  - How do I replicate a WAL database to a second server?
  - How long does VACUUM take on a database of 10 GB?
  - Which version introduced the backup API?
  - What is the maximum number of savepoints in one transaction?
  - Can a trigger send an email?
  - Does the command-line shell support syntax highlighting?
  - Which JSON function validates a document against a JSON schema?
  - How do I grant a user read access to one table?
  - What is the default port of the SQLite server?
  - Which compression method is used for the rollback journal?
  - How many partial indexes can a table have?
  - What does the soundex function return for an empty string?
  - Can I load an extension written in Java?
  - Which date function returns the name of the month in French?
  - How much faster is memory-mapped I/O on Android?
  - What is the size of a geopoly vertex in bytes?

# Model-written questions on pages of Debian's postgresql-doc-15. __init__.py describes the layout.
use: reporting
folder: /usr/share/doc/postgresql-doc-15/html
pages:
  [auth-password, auth-peer, auth-pg-hba-conf, auth-trust, backup-dump, backup-file, continuous-archiving,
   datatype-boolean, datatype-numeric, explicit-locking, indexes-expressional, indexes-index-only-scans, indexes-intro,
   indexes-multicolumn, indexes-ordering, indexes-partial, indexes-types, indexes-unique, mvcc-intro, routine-reindex,
   routine-vacuuming, runtime-config-autovacuum, runtime-config-connection, runtime-config-file-locations,
   runtime-config-locks, runtime-config-resource, runtime-config-wal, transaction-iso, tutorial-arch,
   tutorial-transactions, tutorial-views, tutorial-window, wal-async-commit, wal-configuration, wal-internals, wal-intro]

answered:
  Which TCP port does the server listen on by default?: [null, null, "5432"]
  What is the default value of shared_buffers?: [null, null, 128 megabytes, 128MB]
  What is the default isolation level in PostgreSQL?: [null, null, Read Committed]
  Which index type does CREATE INDEX build by default?: [null, null, B-tree]
  How many columns can a multicolumn index have?: [null, null, "32"]
  How large is a WAL segment file normally?: [null, null, 16 MB, 16MB]
  Which program restores a dump that is not in plain text?: [null, null, pg_restore]
  Which program dumps all databases of a cluster, including roles?: [null, null, pg_dumpall]
  What is the default for deadlock_timeout?: [null, null, one second, 1s]
  How many autovacuum workers may run at once by default?: [null, null, three, "3"]
  Which password authentication method is the most secure?: [null, null, scram-sha-256]
  Which file controls client authentication?: [null, null, pg_hba.conf]
  Which lock mode does VACUUM FULL need?: [null, null, ACCESS EXCLUSIVE]
  Which command undoes a transaction instead of committing it?: [null, null, ROLLBACK]
  Which clause makes a function call a window function?: [null, null, OVER]
  What does MVCC stand for?: [null, null, Multiversion Concurrency Control]
  In which directory are the WAL files stored?: [null, null, pg_wal]
  Which index types can be declared unique?: [null, null, B-tree]
  How long may pass between automatic checkpoints by default?: [null, null, five minutes, 5 minutes, 5min]
  Why must every table be vacuumed at least once every two billion transactions?: [null, null, wraparound, wrap around]

unanswered:
  - Which port does PgBouncer listen on by default?
  - Which consensus store does Patroni use for leader election?
  - What is the default SRID of a PostGIS geography column?
  - What is the maximum size of a table?
  - What is the default value of random_page_cost?
  - Which operator tests whether one jsonb value contains another?
  - In which year was the first version of PostgreSQL released?
  - Which psql command lists all the tables?
  - What is the maximum length of an identifier?
  - How do I create a publication for logical replication?
  - Which text search configuration is used by default?
  - Which function returns the current date and time?
  - What is the default value of log_rotation_age?
  - How many bytes does a uuid take?
  - Which clause of INSERT turns it into an upsert?
  - How do I enable row level security on a table?
  - Which compression methods does pgBackRest support?
  - What is the default fillfactor of a B-tree index?
  - Which statement raises an error in PL/pgSQL?
  - How many tables must a query join before the genetic optimizer is used?

# Model-written questions on pages of Debian's postfix-doc. __init__.py describes the layout.
use: fitting
folder: /usr/share/doc/postfix/html
pages:
  [ADDRESS_VERIFICATION_README, BASIC_CONFIGURATION_README, CONNECTION_CACHE_README, DATABASE_README, DEBUG_README,
   DSN_README, ETRN_README, FILTER_README, IPV6_README, MAILLOG_README, MILTER_README, NFS_README, OVERVIEW,
   POSTSCREEN_README, QSHAPE_README, SMTPD_ACCESS_README, SMTPUTF8_README, STRESS_README, TUNING_README, VERP_README,
   VIRTUAL_README, postsuper.1, postqueue.1, postmap.1]

answered:
  What is the default action when a recipient verification probe fails temporarily?: [ADDRESS_VERIFICATION_README, 'parameter (default: defer_if_permit) specifies the', defer_if_permit]
  Do address verification probes take the same route as normal mail?: [ADDRESS_VERIFICATION_README, via the same route as regular mail, 'yes']
  Which parameter do I need when Postfix is behind NAT?: [BASIC_CONFIGURATION_README, configure the proxy_interfaces parameter and, proxy_interfaces]
  Can I use hostnames in proxy_interfaces?: [BASIC_CONFIGURATION_README, symbolic hostnames instead of network addresses, 'yes']
  In which file do I configure daemons to run chrooted?: [BASIC_CONFIGURATION_README, (via the master.cf file) to, master.cf]
  Where are the Postfix queue directories?: [BASIC_CONFIGURATION_README, queue directories (/var/spool/postfix), /var/spool/postfix]
  Is on-demand connection caching on by default?: [CONNECTION_CACHE_README, This is enabled by default, 'yes']
  Does connection caching work with several SASL accounts for one server?: [CONNECTION_CACHE_README, does not support multiple SASL accounts, 'no']
  How do I control how long a cached connection stays open?: [CONNECTION_CACHE_README, with the smtp_connection_cache_time_limit and with, smtp_connection_cache_time_limit, connection_cache_ttl_limit]
  In which version did the scache server appear?: [CONNECTION_CACHE_README, 'Postfix version 2.2, maintains the', '2.2']
  Which lookup table type makes every request fail?: [DATABASE_README, A table that reliably fails, fail]
  Which commands create lmdb database files?: [DATABASE_README, with the postmap(1) or postalias(1), postmap, postalias]
  What does panic mean in the log?: [DEBUG_README, indicates a problem in the software itself that, problem in the software]
  Are remote senders still told that mail reached my gateway if I turn DSN off?: [DSN_README, will still be informed, 'yes']
  Which daemon keeps the per-destination logs for fast ETRN?: [ETRN_README, to the flush(8) daemon which, flush]
  Since when can content filtering be turned on on the fly?: [FILTER_README, of Postfix 2.0 you can, '2.0']
  On which port does the advanced content filter send mail back to Postfix?: [FILTER_README, localhost port 10026, '10026']
  On which port does the advanced content filter receive mail?: [FILTER_README, 'localhost port 10025, and sends', '10025']
  Where can I ask for help with IPv6 problems?: [IPV6_README, to the postfix-users@postfix.org mailing list, postfix-users]
  Why does Postfix need to know the local network interfaces?: [IPV6_README, to avoid mailer loops and to, mailer loops]
  How must an IPv6 address be written in an SMTP command?: [IPV6_README, 'specified as [ipv6:ipv6address], as described', 'ipv6:ipv6address']
  Does postfix logrotate delete old log files?: [MAILLOG_README, does not (yet) remove old logfiles, 'no']
  Which command rotates the Postfix log?: [MAILLOG_README, The command "postfix logrotate" may be, postfix logrotate]
  Which settings can be given separately for each Milter?: [MILTER_README, '3.0 are command_timeout, connect_timeout, content_timeout,', command_timeout]
  Which server simulates SMTP requests for non_smtpd_milters?: [MILTER_README, the Postfix cleanup(8) server has, cleanup]
  What happens when the clocks of the NFS server and client differ?: [NFS_README, deliveries are delayed by a, delayed]
  Which server checks that an address is deliverable before it is accepted?: [OVERVIEW, The verify(8) server verifies, verify]
  Where are the exit codes for the pipe mailer defined?: [OVERVIEW, defined in <sysexits.h>, sysexits.h]
  What does postscreen do with a client that turns out not to be a zombie?: [POSTSCREEN_README, 'not-a-zombie, it allowlists the client', allowlists]
  What tool should I run when the queue is unexpectedly large?: [QSHAPE_README, Introducing the qshape tool, qshape]
  What permissions does a new queue file have?: [QSHAPE_README, mode) of 0600, '0600']
  Which mode marks a queue file as ready for processing?: [QSHAPE_README, mode to 0700 and notifies, '0700']
  Is greylisting built into Postfix?: [SMTPD_ACCESS_README, greylisting and SPF policies are implemented externally, 'no']
  Which non-ASCII encodings can I use in access tables?: [SMTPUTF8_README, only form of non-ASCII text, UTF-8]
  What is the default of smtpd_junk_command_limit?: [STRESS_README, the default 100, '100']
  How can I spare my users' mail clients the delays of an overloaded server?: [STRESS_README, enable the "submission" service entry, submission]
  How can I reduce the slowdown from DNS lookups?: [TUNING_README, Run a local name server to reduce, local name server]
  Which SMTP clients may request VERP by default?: [VERP_README, '(default value: none): What SMTP', none]
  Should I create mailbox files in advance?: [VIRTUAL_README, safer to create mailBOX files ahead of time, 'yes']
  From which version can lookup keys contain spaces?: [postmap.1, 'Post- fix 3.2 and later,', '3.2']
  What does an asterisk after a queue ID mean?: [postqueue.1, 'in the active queue, i.e. the', active queue]
  How do I release all messages that are on hold?: [postsuper.1, Specify "-H ALL" to release, -H ALL]
  Can mail in the maildrop queue be put on hold?: [postsuper.1, cannot be placed "on hold", 'no']

unanswered:
  - Which Dovecot setting opens the SASL socket for Postfix?
  - What is the default key size of a DKIM signature?
  - Which TLS cipher grade is the default for outgoing mail?
  - Who wrote postscreen?
  - What is the default LDAP search scope?
  - How do I set up an out-of-office reply?
  - What SpamAssassin score marks a message as spam?
  - Does Postfix include an IMAP server for Android phones?
  - Which postqueue option sorts the messages by size?
  - How many Milters can be configured at most?
  - In which year was VERP invented?
  - Which postmap option encrypts the table?
  - How do I create a second Postfix instance with postmulti?
  - What is the default port of a memcache table?
  - Can qshape draw a graph in a browser?
  - Which NFS version is the fastest for mailboxes?
  - How much memory does the queue manager need for each message?
  - How do I publish an MTA-STS policy?
  - What is the default interval between DMARC reports?
  - Which postsuper option compresses the queue?
  - How many messages a day does Gmail accept from one server?
  - Which parameter sets the charset of MySQL lookups?
  - Can I write the mail log in JSON format?
  - What is the maximum length of an ETRN customer password?
  - How do I migrate an Exim configuration to Postfix?

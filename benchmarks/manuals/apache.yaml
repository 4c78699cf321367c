# Model-written questions on pages of Debian's apache2-doc. __init__.py describes the layout.
use: fitting
folder: /usr/share/doc/apache2-doc/manual/en
pages:
  [caching, configuring, content-negotiation, custom-error, dso, env, logs, mpm, sections, stopping, suexec,
   urlmapping, howto/auth, howto/cgi, howto/htaccess, howto/http2, howto/reverse_proxy, howto/ssi, programs/ab,
   programs/htpasswd, programs/rotatelogs, programs/htcacheclean, rewrite/flags, rewrite/rewritemap, ssl/ssl_faq,
   vhosts/name-based, vhosts/ip-based, mod/mod_deflate, mod/mod_expires, mod/mod_status, mod/prefork, mod/worker,
   mod/mod_dav]

answered:
  'Will a response with Vary: * be cached?': [caching, containing the match-all, 'no']
  Which directive lets me cache responses marked no-store?: [caching, unless the CacheStoreNoStore has been, CacheStoreNoStore]
  Do I need to restart the server after editing an .htaccess file?: [configuring, take immediate effect, 'no']
  Which status code is returned when no variant is acceptable to the browser?: [content-negotiation, Return a 406 status (meaning, '406']
  Which file do I include to get error messages in several languages?: [custom-error, 'messages #Include conf/extra/httpd-multilang-errordoc.conf', httpd-multilang-errordoc.conf]
  Which directive loads a shared module at startup?: [dso, use mod_so's LoadModule directive in, LoadModule]
  From which version is the no-cache variable available?: [env, in versions 2.2.12 and later, 2.2.12]
  What did older versions do with invalid characters in header names passed to CGI?: [env, translated to underscores, underscores]
  How do I set the realm for authentication?: [howto/auth, The AuthName directive sets, AuthName]
  Which directive says which user may access a protected area?: [howto/auth, 'Finally, the Require directive provides', Require]
  Which character separates the pairs of form values sent to a CGI program?: [howto/cgi, with an ampersand (&), ampersand, '&']
  Which AllowOverride setting is needed to use ErrorDocument in .htaccess?: [howto/htaccess, least AllowOverride FileInfo for this, FileInfo]
  Which RFC lists the cipher suites that HTTP/2 rejects?: [howto/http2, list (RFC 9113), '9113']
  What is the drawback of server push?: [howto/http2, things it already has in its cache, already has in its cache]
  What does the D flag of a balancer worker mean?: [howto/reverse_proxy, Worker is disabled and will, disabled]
  Why would I put a reverse proxy in front of my servers?: [howto/reverse_proxy, 'reasons include security, high availability,', security, load balancing]
  How can I enable server side includes without renaming my files?: [howto/ssi, 'uses the XBitHack directive: XBitHack', XBitHack]
  Which format code logs the name of the virtual host?: [logs, The %v is used, '%v']
  What tool splits one access log into a file for each virtual host?: [logs, program like split-logfile can be, split-logfile]
  Should I trust the identd identity in the access log?: [logs, highly unreliable, 'no']
  In what unit is DavMinTimeout given?: [mod/mod_dav, 'specify, in seconds, the minimum', seconds]
  Which version introduced DeflateAlterETag?: [mod/mod_deflate, in Apache 2.4.58 and later, 2.4.58]
  How do I change Cache-Control values other than max-age?: [mod/mod_expires, use the Header directive, Header]
  How can I make the status page refresh itself?: [mod/mod_status, that supports "refresh", refresh]
  Which prefork setting matters most for handling many simultaneous requests?: [mod/prefork, is that MaxRequestWorkers be big, MaxRequestWorkers]
  Why is the parent process started as root?: [mod/worker, 'bind to port 80, the child', port 80]
  Can I load two MPMs at the same time?: [mpm, more than one MPM will result in a startup failure, 'no']
  Which configure option chooses the default MPM?: [mpm, with the --with-mpm option of, --with-mpm]
  How many requests does ab send by default?: [programs/ab, just perform a single request, single, one, '1']
  Which option of ab gives the file with the data to POST?: [programs/ab, '-p POST-file: File containing', -p]
  How do I limit the number of inodes that the disk cache uses?: [programs/htcacheclean, '-Llimit: Specify limit', -L]
  Are SHA-1 passwords in htpasswd salted?: [programs/htpasswd, does not use salting, 'no']
  Why should I avoid the -b option of htpasswd?: [programs/htpasswd, on the command line, command line]
  Which offset do I give rotatelogs for UTC minus five hours?: [programs/rotatelogs, value of -300 for this, '-300']
  Which rotatelogs option truncates the log and does not rotate it?: [programs/rotatelogs, truncated instead of rotated, -t]
  What status does the F flag of a rewrite rule return?: [rewrite/flags, return a 403 Forbidden status, '403']
  How does an external rewrite map program talk to the server?: [rewrite/rewritemap, engine via STDIN and STDOUT, STDIN]
  Can a rewrite map program be written in Python?: [rewrite/rewritemap, interpreted language such as Python, 'yes']
  Which containers should I use for things that are in the filesystem?: [sections, always use <Directory> or <Files>, Directory]
  Which signal stops the server gracefully?: [stopping, 'Signal: WINCH: apache2ctl -k', WINCH]
  Can suEXEC run CGI programs as root?: [suexec, does not allow root to execute, 'no']
  What does httpd return when it cannot find the content at all?: [urlmapping, status code 404 (file not, '404']
  Does every IP-based virtual host need its own address?: [vhosts/name-based, separate IP address for each host, 'yes']
  What directives does a name-based virtual host need at least?: [vhosts/name-based, minimum a ServerName directive to, ServerName]

unanswered:
  - What is the default value of LimitRequestFields?
  - Which directive sets the Brotli compression quality?
  - How do I connect mod_authnz_ldap to Active Directory?
  - What is the default session cookie name of mod_session?
  - Who founded the Apache Software Foundation?
  - Does httpd support HTTP/3?
  - How many rules does the ModSecurity core rule set have?
  - Which option makes ab follow redirects?
  - How do I make rotatelogs upload old logs to S3?
  - What is the maximum size of an .htaccess file?
  - Which Lua version does mod_lua need?
  - How much memory does each worker thread use?
  - What is the default AJP port of Tomcat?
  - Which htpasswd option sets an expiry date for a password?
  - How often does mod_md renew a certificate?
  - Can mod_status export metrics to Prometheus?
  - In which year was suEXEC first released?
  - What is the maximum number of virtual hosts on Windows?
  - Which directive limits the download speed for each client?
  - Which nginx directive corresponds to RewriteRule?
  - How do I change the icons in a directory listing?
  - What is the default timeout of a WebSocket tunnel?
  - Does WebDAV in httpd support calendars?
  - Which SSI command sends an email?
  - Which signal makes the server dump its configuration?

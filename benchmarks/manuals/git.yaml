# Model-written questions on pages of Debian's git-doc. __init__.py describes the layout.
use: reporting
folder: /usr/share/doc/git-doc
pages:
  [git-add, git-archive, git-bisect, git-blame, git-bundle, git-cherry-pick, git-clean, git-clone, git-commit,
   git-daemon, git-describe, git-gc, git-init, git-notes, git-reflog, git-stash, git-tag, git-worktree, githooks,
   gitignore]

answered:
  Does git add -u add new files?: [git-add, but adds no new files, 'no']
  Which option of git add overrides the executable bit?: [git-add, 'to CRLF. --chmod=(+|-)x: Override the', --chmod]
  How do I refresh only the stat information in the index?: [git-add, 'commit -a. --refresh: Don’t add', --refresh]
  How can I get the commit ID out of a tar archive?: [git-archive, using git get-tar-commit-id, get-tar-commit-id]
  Where is the commit ID stored in a ZIP archive?: [git-archive, as a file comment, file comment]
  Which option fetches an archive from another repository?: [git-archive, 'next section. --remote=<repo>: Instead of', --remote]
  How do I end a bisect session?: [git-bisect, 'command: $ git bisect reset', git bisect reset]
  Which words can I use in place of good and bad when bisecting?: [git-bisect, the terms "old" and "new", old, new]
  What is the default of blame.showRoot?: [git-blame, 'defaults to false. blame.ignoreRevsFile: Ignore', 'false']
  Which setting names a file of revisions that blame should skip?: [git-blame, 'to false. blame.ignoreRevsFile: Ignore revisions', blame.ignoreRevsFile]
  Does blame follow a file that was renamed?: [git-blame, automatically followed across whole-file renames, 'yes']
  Which option limits blame to a range of lines?: [git-blame, 'The -L option, which limits', -L]
  How can I check that a repository has the commits that a bundle needs?: [git-bundle, The git bundle verify command can, git bundle verify]
  Can a bundle hold more than one reference?: [git-bundle, More than one reference may be packaged, 'yes']
  Which cherry-pick option keeps commits that become empty?: [git-cherry-pick, 'cherry picked. --keep-redundant-commits: If a', --keep-redundant-commits]
  How many subcommands does the interactive mode of git clean have?: [git-clean, 'loop has 6 subcommands. clean:', '6']
  Can I commit single paths while resolving a merge?: [git-commit, you cannot use git commit with pathnames, 'no']
  Does a fixup commit change the author of the original commit?: [git-commit, change authorship of, 'no']
  What error do clients of git daemon see when informative errors are off?: [git-daemon, errors report "access denied" to the, access denied]
  Can I give git daemon a numeric user ID?: [git-daemon, numeric IDs are not supported, 'no']
  Which daemon service allows anonymous pushes?: [git-daemon, 'receive-pack: This serves', receive-pack]
  Why is receive-pack disabled by default in git daemon?: [git-daemon, there is no authentication in the, no authentication]
  Which kind of tag does git describe prefer?: [git-describe, Annotated tags will, Annotated]
  How do I make git describe use lightweight tags?: [git-describe, 'lightweight tag. --tags: Instead of', --tags]
  After how long do unreachable reflog entries expire?: [git-gc, defaults to 30 days, 30 days]
  What is the default of gc.reflogExpire?: [git-gc, defaults to 90 days, 90 days]
  Where are objects stored by default?: [git-init, the default $GIT_DIR/objects directory is, $GIT_DIR/objects]
  Which environment variable changes where objects are stored?: [git-init, via the $GIT_OBJECT_DIRECTORY environment variable, GIT_OBJECT_DIRECTORY]
  Which strategy is used by default when notes conflict?: [git-notes, 'given, the "manual" resolver is', manual]
  In which directory are conflicting notes checked out?: [git-notes, 'special worktree (.git/NOTES_MERGE_WORKTREE), and instructs', NOTES_MERGE_WORKTREE]
  What is the default subcommand of git reflog?: [git-reflog, 'subcommand: The "show" subcommand (which', show]
  Which setting makes git stash show list untracked files?: [git-stash, 'found there: stash.showIncludeUntracked: If this', stash.showIncludeUntracked]
  What is the first parent of a stash entry?: [git-stash, commit at HEAD when the, HEAD]
  How many lines of a tag's message does -n print without a number?: [git-tag, only the first line is printed, first line, one]
  Do all worktrees share the same config file by default?: [git-worktree, config file is shared across all worktrees, 'yes']
  Which option keeps a new worktree locked?: [git-worktree, '--lock: Keep the', --lock]
  Which extension gives each worktree its own configuration?: [git-worktree, 'on the worktreeConfig extension, e.g.:', worktreeConfig]
  What does the default post-update hook run?: [githooks, runs git update-server-info to keep, update-server-info]
  What does the pattern abc/** match?: [gitignore, '"abc/**" matches all files inside directory "abc",', all files inside]
  How do I stop tracking a file?: [gitignore, 'tracked, use git rm --cached', git rm --cached]

unanswered:
  - Which option of git push deletes a remote branch?
  - What is the default merge strategy for two branches?
  - How many lines of context does git format-patch include?
  - Which SMTP port does git send-email use by default?
  - Who wrote git bisect?
  - What is the maximum size of a file on GitHub?
  - How do I track large files with Git LFS?
  - Which git stash option encrypts the stashed changes?
  - How many worktrees can a repository have at most?
  - In which version was git notes introduced?
  - Which option of git archive sets a password on the ZIP file?
  - How long does the credential cache remember a password?
  - Can git blame show the results in a web browser?
  - Which hook runs after a stash is created?
  - How do I convert a Mercurial repository to Git?
  - What is the maximum length of a tag name?
  - Which option of git grep searches only whole words?
  - Does git clean move files to the recycle bin on Windows?
  - How much memory does git daemon use for each client?
  - Which diff algorithm is the default?
  - How do I rename a remote?
  - What is the maximum number of patterns in a .gitignore file?
  - Which command shows the number of commits of each author?
  - Can a bundle be split over several DVDs automatically?
  - How many days does git gc keep the files of Git LFS?
  - Which option of git log draws the branches as a graph?
  - What colour does git status use for untracked files?
  - How do I set an expiry date on a tag?
  - Which GitLab permission is needed to clone a private project?
  - What is the default timeout of the pre-commit hook?

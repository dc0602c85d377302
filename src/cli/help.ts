// What `--help` says after a command's options: the details that the manual leaves to it.

const TALK = `
Replies, and the results of background subagents, go to stdout. Everything else
goes to stderr, a plugin's console.log too. At a terminal, control characters in
a reply are shown as escapes. A pipe gets the exact text.

Without --agent, the agent that has the session answers. --model sets the model
of every agent. A message may be a slash command: /help lists them.`;

const STORED = `
This works whether or not a gateway is running:
- If a gateway has the state folder, it is called at the address that it leaves
  in the file gateway-address there.
- Otherwise the folder is opened, and no gateway can start in that moment. A
  retried run waits for the next gateway.
- With databaseUrl the database is used, from any machine. Its schema is brought
  up to date, so use the same release as the gateways.
In the last two cases sessions forget loads your plugins, for their session_end.

The exit code is 1 if the request is refused, if the session has nothing to show
or forget, or if a run could not be queued.

Control characters are printed as escapes. A session key that has any, or a
space, is listed as a JSON string. Give it back in that form, with --quoted.`;

export const DETAILS: Readonly<Record<string, string>> = {
  init: `
Writes turnstream.json5, plugins/weather.ts and plugins/weather.test.ts. If any
of them is there already, it writes none, and exits with 1.

To run the test, install tsx and run: npx tsx --test plugins/weather.test.ts`,

  run: `${TALK}

With no text, or with -, the message is read from stdin, as UTF-8 or as its byte
order mark says. Such text is never a command. Into a pipe or a file, only the
delivered reply is written, without any text that came before a tool call.

The command waits for background subagents and handlers, and then closes plugins
and MCP servers. If a plugin has left a timer running, it exits 2 s later.

Exit codes:
  0    replied, or claimed by a plugin
  1    failed or rejected, or the config or the arguments were wrong
  2    blocked, cancelled or dropped by a plugin
  3    replied, but cut short or refused by the model; stderr says which
  130  aborted`,

  chat: `${TALK}
--agent holds until there is a handoff.

Input:
  a line                a message, which queues if a turn is running
  /stop                 aborts the running turn and its subagents
  Ctrl-C                aborts queued turns too; if idle, clears the line or leaves
  Ctrl-D, /exit, /quit  leaves once the turns have ended

A spinner says what the turn waits for, and which plugins hold its text. If
streamed text is withdrawn, a line on stderr says so.

A line that is piped in is only ever a message, and approvals are denied. The exit
code is then 1 if any turn failed, or else 3 if a reply was not whole.`,

  serve: `
Signals:
  SIGTERM, SIGINT
      New work gets 503. Running jobs have gateway.drainMs to end, queued ones
      are started during its first half, and approvals can still be answered.
      Turns that are left are aborted, and resume at the next start. Then
      gateway_stop fires, plugins have 10 s to close, and the exit code is 0.
  SIGHUP
      Reloads plugins, directory hooks, mcpServers, toolsAllow, workspace,
      recording, inspector, webhooks, channels, heartbeat and retention, all or
      none. Every other key, and heartbeat.everyMs, takes effect at the next start.

gateway_start fires once the port is open, and no job starts until its handlers
have ended. During a burst, storing requests comes ahead of starting turns, for
up to 5 s. A session's jobs always run in order, so those ahead of a person's
message move up with it. A job that has started is never interrupted for one.

POST /api/messages:
- An unknown field, channel or agentId is a 400. So no request can set locals.
- The content may be a slash command. /stop skips the inbox, and has no record.
  The runs that it ends are recorded as aborted. Queued webhooks and approvals'
  answers still run.
- In a stream, accepted says that the message is on disk, and done comes last.
- stopReason is length or refusal if the reply is not whole.
- calls lists the tools that ran. A run that crashed, or was stopped while it
  waited, has no list: its transcript has the calls.

A full inbox answers 429 and a failing disk 503, both with Retry-After. Nothing
of that request is taken, though on PostgreSQL a 503 may follow the commit.

Retrying a run gives { ok: true, runId }, or 409 unless it has failed, or 410 if
its message was erased. Lists of runs are oldest first, and hold no messages.

A session's key goes in the body of a request, since a URL cannot carry every
string and proxies log it. If the store cannot list or forget, the answer is 409.

GET /readyz gives the reason inbox if that has failed in the last 5 s, or takes
2 s to answer. It gives store, guard or model while jobs are held back for it. A
channel that is down does not count.`,

  mcp: `
It also reads toolsAllow, limits, points, log, telemetry and stateDir, once, at
the start. It speaks protocol 2026-07-28 and the earlier versions. Whatever a
plugin or its child process prints goes to stderr. A handler that cannot fire
here, and is no guard, gets a warning.

The client gets:
- Each tool's title, description, input schema and annotations. redact masks the
  titles and descriptions in them, and no other guard reads those. The output
  schema is left out, since a redacted result may not fit it.
- What before_tool_result leaves of a result, an error or a progress message.
  Progress that comes while the guards read an earlier update is dropped.
- As structuredContent, what the guards leave of details. It is dropped from an
  error, and if they rewrote only the content.
- A notification of a new tool list. If two tools get one name, neither is
  offered. At the start that is an error.
- No resources, prompts, instructions, logs or _meta.

A cancellation aborts the guards or the server's call, and hanging up aborts all
calls. In an approval's form, only a chosen Yes or Always allows the call. A
deferred approval waits like any other, for two minutes.

The sender is the OS user, and the channel is mcp. --session keeps the session
in the state folder as mcp:<key>, and proxies with the same key share it. After
a restart:
- over, without, Always and what provenance was allowed go on only with
  --session. An over rule with per: 'sender' always goes on.
- redact's placeholders are restored only with --session and redact's key.
  Otherwise they are refused.
- A call whose question was still open does not run.`,

  check: `
It checks:
- the config, with its variables, models and agents. If the file itself has
  mistakes, only those are reported
- the workspace, by reading its files
- plugins, directory hooks, webhooks and transforms, by loading them. A guard
  that cannot be put in force is a problem
- MCP servers, by starting each and listing its tools, and the tools that
  handlers' matchers name
- chat channels, by loading each library and asking the platform about the token
- the state folder, log.file, and the inbox or the database, by opening what is
  there. Nothing is made or upgraded
- the port, by listening on it for a moment

It calls no model and starts no plugin's service. The exit code is 1 if there is
a problem. --json prints { problems, warnings }.

If a gateway has the state folder, that is a warning, and the port is not tried.
With databaseUrl it cannot tell whose the port is, so one in use is a problem.`,

  runs: STORED,
  sessions: `${STORED}

list gives the latest first.

forget looks in the state folder, in each workspace and in the files that the
config names, also for a feature that is switched off. It erases copies of the
session's notes in other sessions' recordings too, and lists what it could not
reach. Lines in the audit log and log.file stay, without their text. Those of
command-logger stay, without the session's key and the sender.`,

  hooks: `
list shows a hook as ready, disabled, missing (it lacks something that it
requires) or broken. enable and disable keep the config's comments. install also
takes a .tgz file, and enables what it installs. To remove that, delete its
folder in <stateDir>/hooks. None of these commands imports a handler.

Hooks are looked for in these places, and run in this order, then by name:
1. The bundled hooks.
2. The folders that an enabled plugin lists under hooks in its manifest. They run
   whenever their plugin does, under its permissions, unless their entry disables
   them.
3. Each folder in hooks.internal.load.extraDirs: a hook, a pack, or a folder of
   those. A pack lists its hooks' folders in package.json, under openclaw.hooks.
4. <stateDir>/hooks.
5. hooks/ beside the config, and in the workspace. These run only if their entry
   has enabled: true.
Of two hooks with one name, the later replaces the earlier. But between plugins
the first wins, and a hook from the last place never replaces another. A path or
a link that leads out of its hook or pack is refused before any code is imported.

What runs, by what hooks.internal has:
  nothing                     only the hooks that plugins declare
  enabled: false              none; an entry with enabled: true gets a warning
  enabled: true, no entries   every hook
  entries                     the named hooks that are not disabled
  load.extraDirs              every hook that is not disabled

A hook that is broken, or lacks what it requires, is logged and left out. If it
was running, the reload fails. These faults stop the start, fail a reload and
fail turnstream check, unless the hook's entry has optional: true:
- A hook that may be a guard is broken, lacks what it requires, gives way to
  another of its name, or lies in hooks/ and has an entry without enabled. It may
  be a guard if it names a point whose answers count, or its events cannot be read.
- An event, or a key of an entry, is misspelt.
- An entry names no hook, or a folder in load.extraDirs is not there.`,

  'copy-state': `
It copies transcripts with their archives and deferred approvals, unfinished jobs
in order, the records of runs with their idempotency keys, texts that wait for a
session's next turn, and budget's counts.

It adds only what is new, and overwrites nothing. If a transcript is damaged, or
the database has a different one for that session, it names it, leaves it out,
and exits with 1.`,

  import: `
It changes none of OpenClaw's files, and runs no plugin. Webhook transforms are
copied, and all else is used where it is. $include is followed. --json prints
{ configFile, leftBehind, toDo }.

What the keys become:
  agents.defaults.model, models.providers
      model, fallbacks and providers. Anthropic, OpenAI, Google, MiniMax,
      OpenRouter, Groq, Mistral, xAI, DeepSeek, Together, Cerebras, Moonshot,
      Ollama, LM Studio, vLLM and SGLang need no entry
  agents.entries, or the older agents.list
      agents, with their workspaces. If none is called main, the default one gets
      that id. An identity becomes a systemPrompt
  agents.defaults.userTimezone
      timezone. Without it, the model is not told the date
  agents.defaults.heartbeat
      heartbeat. Without it, none is set up
  agents.defaults.maxConcurrent, session.reset.idleMinutes
      gateway.concurrency, idleResetMs
  channels.telegram, .slack, .discord
      a channel for each account that is on, such as telegram or telegram-work.
      Where a bot used pairing, its owners are added to allowFrom
  bindings
      a channel's agentId, if the binding is for a whole account
  commands.ownerAllowFrom, or else commands.allowFrom
      owners. With neither, only a bot that hears one person has an owner
  tools.allow
      toolsAllow
  tools.deny, a server's toolFilter
      rules of tool-policy. The model sees such a tool, and its calls are refused
  mcp.servers
      mcpServers
  plugins
      a path and an entry for each that is on, from load.paths, extensions, npm
      and git. A permission that was not given is written as false
  hooks
      the same webhooks and directory hooks. A mapping whose channel is left
      behind gets deliver: false
  gateway.port, .bind, .auth.token
      gateway.port, .host, .token

Secrets in the config or in a tokenFile are copied, and the new file has mode
600. A \${NAME} stays a variable. If OpenClaw's .env or env.vars has its value,
that is written in as the default. Keys in OpenClaw's own store or in a vault are
not read: the variable to set for each is listed.

import and check both name what a plugin needs that turnstream lacks: cron, voice,
skills, a shell tool, or a part of api.runtime. They read its manifest and search
its code, so they miss a name that is computed or minified. Of the tool names that
a handler compares in its own code, they find only exec and bash. The plugin still
loads, since many can do without.`,
};

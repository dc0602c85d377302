import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { createHooks } from '../../src/index.js';
import { toolPolicy } from '../../src/plugins.js';
import { bash, rig } from './rig.js';

/** Whether one rule with these conditions decides a call with these arguments. */
async function fits(action, args, params) {
  const hooks = createHooks({ logger: { warn() {}, error() {} } });
  hooks.use(toolPolicy({ rules: [{ tool: 'run', args, action }], default: action === 'allow' ? 'deny' : 'allow' }));
  const result = await hooks.dispatch('before_tool_call', { toolName: 'run', params });
  return (action === 'allow') === !result?.block;
}

const apart = 'Gehälter'.normalize('NFD');

describe('text that is escaped, encoded or in another form', () => {
  test.each([
    [/\brm\b/, { script: 'cd /\nrm -rf x' }],
    [/^rm\b/, { steps: [{ run: 'rm x' }] }],
    [/say "hi"/, { text: 'say "hi"' }],
    [/\brm\b/, '{"script":"cd /\\nrm -rf x"}'],
    [/rm -rf/, 'rm%20-rf'],
    [/rm -rf/, 'ｒｍ\u00a0-rf'],
    ['Gehälter', `/hr/${apart}.xlsx`],
    [apart, '/hr/Gehälter.xlsx'],
    [/"mode":"force"/, { mode: 'force' }],
    [/(?<!\w)rm(?!\w)/, { script: 'cd /\nrm x' }],
    [/\.\.|secret/, '…%73ecret'],
    [/rm -rf/, ['rm', '-rf', '/']],
    [/kill -9 1$/, { argv: ['kill', -9, 1] }],
    [/^(?!.*"dryRun":true)/, { dryRun: false }],
    [/\s/, ['a', 'b c']],
  ])('deny %s fits %j', async (input, value) => expect(await fits('deny', { input }, { input: value })).toBe(true));

  test.each([
    [/^(?!.*"dryRun":true)/, { dryRun: true }],
    [/rm(?!.*"dryRun":true)/, { run: 'rm', dryRun: true }],
    [/[\r\n]/, 'C:\\reports\\new.txt'],
    [/\.\./, 'notes/Wait….md'],
    [/\.\.|secret/, 'notes/Wait….md'],
    [/\s/, 'https://x/a%20b'],
    [/[^ -~]/, 'caf%C3%A9'],
    [/\s/, ['a', 'b']],
  ])('deny %s does not fit %j', async (input, value) => {
    expect(await fits('deny', { input }, { input: value })).toBe(false);
  });

  test.each([
    [/^git status$/, ['git', 'status']],
    [/^git status$/, 'git%20status'],
    [/^ls$/, { first: 'ls', then: 'rm x' }],
  ])('allow %s is not widened to %j', async (input, value) => {
    expect(await fits('allow', { input }, { input: value })).toBe(false);
  });

  test('a word inside another is not denied', async () => {
    expect(await fits('deny', { input: /\brm\b/ }, { input: { script: 'cd farm\nls' } })).toBe(false);
  });
});

test.each([
  ['files[0].path', { files: [{ path: 'x' }] }, true],
  ['files.0.path', { files: [{ path: 'x' }] }, true],
  ['files[0].path', { files: [{ path: 'a' }, { path: 'x' }] }, false],
  ['files[].path', { files: [{ path: 'a' }, { path: 'x' }] }, true],
  ['files[*].path', { files: [{ path: 'a' }, { path: 'x' }] }, true],
  ['grid[1][0]', { grid: [['a'], ['x']] }, true],
  ['rows.404', { rows: [{ 404: 'x' }] }, true],
  ['ids[0]', { 'ids[0]': 'x' }, true],
  ['Gehälter', { [apart]: 'x' }, true],
  [apart, { Gehälter: 'x' }, true],
])('a rule on %s, given %j, fits: %s', async (path, params, expected) => {
  expect(await fits('deny', { [path]: '^x$' }, params)).toBe(expected);
});

describe('{ under }', () => {
  const ui = { under: '/srv/ui' };
  const based = { under: 'ui', base: '/srv' };
  const windows = { under: 'C:\\srv\\new' };

  test.each([
    [ui, '/srv/ui', 'inside'],
    [ui, '/srv//ui/./a/../b.txt', 'inside'],
    [ui, '/../srv/api/../ui/100%.txt', 'inside'],
    [ui, '/srv/ui/..a', 'inside'],
    [ui, '/srv/ui/../keys', 'outside'],
    [ui, '/srv/ui-keys', 'outside'],
    [ui, '/home/SRV-keys', 'outside'],
    [ui, '/srv/ui/%2e%2e/keys', 'in doubt'],
    [ui, '/srv/ui/..\\keys', 'in doubt'],
    [ui, '/srv/ui/a\\b/../../keys', 'in doubt'],
    [ui, '/SRV/UI/a', 'in doubt'],
    [ui, 'ui/a', 'in doubt'],
    [ui, '~/a', 'in doubt'],
    [ui, 'file:///srv/ui/a', 'in doubt'],
    [ui, ['/srv/ui/a', '/etc/b'], 'in doubt'],
    [{ under: '/Gehälter' }, `/${apart}/a`, 'in doubt'],
    [{ under: ['/a', '/b/'] }, '/b/c', 'inside'],
    [based, '../srv/ui/a', 'inside'],
    [based, '/srv/ui/a', 'inside'],
    [based, 'ui/../keys', 'outside'],
    [based, '$HOME/../ui/a', 'in doubt'],
    [{ under: '.' }, 'a/b', 'inside'],
    [{ under: '.' }, 'a/../../b', 'in doubt'],
    [{ under: 'docs' }, './docs/a', 'inside'],
    [{ under: 'docs' }, 'docs/../src', 'outside'],
    [{ under: 'docs' }, '/docs/a', 'in doubt'],
    [windows, 'c:/srv/new\\a', 'inside'],
    [windows, 'C:\\srv\\new\\..\\a', 'outside'],
    [windows, 'D:\\srv\\new', 'outside'],
  ])('%j: %j is %s', async (path, value, place) => {
    const [allow, deny] = await Promise.all(['allow', 'deny'].map((action) => fits(action, { path }, { path: value })));
    expect({ allow, deny }).toEqual({ allow: place === 'inside', deny: place !== 'outside' });
  });

  test.each(['/srv/secret/*', '/srv/secret/**', '/home/*/keys'])('the glob %s is refused', (under) => {
    expect(() => toolPolicy({ rules: [{ tool: 'a', args: { path: { under } }, action: 'deny' }] })).toThrow(
      /Name it without \*/,
    );
  });

  test.each([{ under: [] }, { under: 'https://a/b' }, { below: '/a' }])('%j is refused', (path: any) => {
    expect(() => toolPolicy({ rules: [{ tool: 'a', args: { path }, action: 'deny' }] })).toThrow(/args\.path/);
  });
});

describe('a rule that does not mean what its author thinks', () => {
  const on = (command, action = 'deny') => ({ tool: 'bash', args: { command }, action });
  const start = (rules, options?) =>
    rig([toolPolicy({ rules, default: 'allow' })], [bash('ls'), 'One', 'Two'], options);

  test.each([
    [[on('\brm\b')], /rules\[0\]\.args\.command: .*backspace character where \\b was probably meant/],
    [[on(new RegExp(['\b', 'rm'].join('')))], /backspace character/],
    [[on('rms+-rf')], /\\s\+ was probably meant.*write \(\?:s\)\+/],
    [[on('rms*-rf')], /\\s\* was probably meant/],
    [[on('rm -rf $HOME')], /can never match the text after \$.*write \\\$/],
    [[on(/sudo|x^y/)], /can never match the text before \^/],
    [
      [on('/srv/ui', 'allow')],
      /expression "srv" with the flags "ui", and not as the path \/srv\/ui\. For the path, write { under: "\/srv\/ui" }/,
    ],
    ...['^/srv/ui', '^/srv/ui/', /^\/srv\/ui\/.*$/, '^/srv/ui.+'].map((pattern) => [
      [on(pattern, 'allow')],
      /also allows \/srv\/ui\/\.\.\/secret\. For a folder, write { under: "\/srv\/ui" }/,
    ]),
    [[on('^docs/*.md')], /any number of slashes/],
    [[on('^git status|git diff', 'allow')], /an anchor holds for one alternative only/],
    [[on('^ls|cat$', 'allow')], /an anchor holds for one alternative only/],
    [[{ tool: 'b*', action: 'allow' }, on('rm')], /rules\[1\]: It is never reached for "bash", since rules\[0\]/],
    [[{ tool: '*', action: 'deny' }, on('^ls$', 'allow')], /rules\[1\]: It is never reached/],
    [[on('rm', 'ask'), on(/rm/)], /rules\[1\]: It is never reached/],
    [
      [
        { tool: 'pay', action: 'allow' },
        { tool: ['bash', 'pay'], action: 'deny' },
      ],
      /rules\[1\]: It is never reached for "pay"/,
    ],
    ...['bash|sh', 'bash, sh', '^bash$', 'web_.*', '.*', 'group:fs', ' '].map((tool) => [
      [{ tool, action: 'deny' }],
      /rules\[0\]\.tool\[0\]/,
    ]),
    [[on('(')], /rules\[0\]\.args\.command: Invalid regular expression/],
  ])('%j is an error at the start', (rules: any, error) => {
    expect(() => toolPolicy({ rules, default: 'ask' })).toThrow(error);
  });

  test.each([
    [[on('/home/ada/')], /^tool-policy: rules\[0\]\.args\.command: .*"home\/ada" with no flags, and not as the path/],
    [[on('passwd*')], /\\d\* was probably meant/],
    [[on('/tmp/*')], /any number of slashes/],
    [[on('git status', 'allow')], /allows every value that holds a match anywhere/],
    [[on('(^ls|cat)', 'allow')], /allows every value that holds a match anywhere/],
    [[{ tool: 'b*', action: 'deny' }, on('rm')], /rules\[1\]: It is never reached/],
  ])('%j may be intended, and gets a warning', (rules, warning) => {
    expect(start(rules).logger.warnings).toEqual([expect.stringMatching(warning)]);
  });

  test.each([on('pas(?:s)+word'), on('\\$HOME'), on('/a$\\n^b/m'), on('(?:^|;) *rm(?: |$)'), on('AWS+')])(
    '%j is taken as it is written',
    (rule) => expect(start([rule]).logger.warnings).toEqual([]),
  );

  const [allow, deny] = ['allow', 'deny'].map((action) => (tool) => ({ tool, action }));

  test.each([
    [{}, 'default: It is missing, and there are no rules'],
    [{ rules: [allow('read'), allow('search')] }, 'the calls that rules[0] does not allow would run too'],
    [{ rules: [on('rm'), on('^ls$', 'allow')] }, 'the calls that rules[1] does not allow would run too'],
    [{ rules: [allow('web_*'), deny('files_*')] }, "Set default: 'deny' or 'ask'"],
    [{ rules: [allow('*')], default: 'deny' }, 'default: It is never reached, since rules[0] decides every call'],
  ])('%j would let calls run that it seems to stop, and is an error', (options: any, error) => {
    expect(() => toolPolicy(options)).toThrow(error);
  });

  test.each([
    { rules: [deny('bash')] },
    { rules: [allow('files_read'), deny('files_*')] },
    { rules: [allow('*_read'), deny('files_*')] },
    { rules: [deny('bash'), allow('read'), allow('*')] },
    { rules: [allow('read')], default: 'allow' },
  ])('%j says what becomes of the other calls', (options: any) => {
    expect(rig([toolPolicy(options)], []).logger.warnings).toEqual([]);
  });

  test.each(['deny', 'ask'])('a %s on an argument that the tool lacks refuses its calls', async (action) => {
    const { send, logger, ran, model } = start([{ tool: 'bash', args: { comand: 'rm' }, action }]);
    await send();
    await send();
    expect(ran).toEqual([]);
    expect(model.requests[1].messages.at(-1).content[0].text).toContain('the tool policy has a faulty rule');
    expect([logger.errors, logger.warnings]).toEqual([
      [expect.stringMatching(/rules\[0\] can never fit.*no argument "comand"\. Did you mean "command"\?/)],
      [],
    ]);
  });

  test('a tool that lacks the argument runs, while another of the rule may have it', async () => {
    const { send, ran } = start([{ tool: ['bash', 'write'], args: { content: 'rm' }, action: 'deny' }]);
    await send();
    expect(ran).toEqual(['ls']);
  });

  test.each([
    [{ tool: 'bash', args: { cmd: '^ls$' }, action: 'allow' }, 'never fits bash, which has no argument "cmd". Did you'],
    [{ tool: '*', args: { 'command.text': 'rm' } }, 'never fits *, which has no argument "command.text"'],
    [{ tool: ['bash', 'bsh'] }, 'is for "bsh", and no such tool is offered. Did you mean "bash"?'],
  ])('%j gets one warning, before any tool runs', async (rule, warning) => {
    const { send, hooks, logger } = start([{ action: 'deny', ...rule }]);
    let early;
    hooks.on('before_tool_call', () => void (early = [...logger.warnings]));
    await send();
    await send();
    expect(early).toEqual([expect.stringContaining(`tool-policy: rules[0] ${warning}`)]);
    expect(logger.warnings).toEqual(early);
  });

  test.each([on('^/srv/ui'), on('^/help', 'allow'), on('^/srv/ui/a\\.txt$', 'allow'), on('^/srv/ui/\\w+$', 'allow')])(
    '%j is not taken for a folder that can be left',
    (rule) => {
      expect(start([rule]).logger.warnings).toEqual([]);
    },
  );

  test('sound rules get none', async () => {
    const parameters = z.object({
      files: z.array(z.object({ path: z.string() })).nullable(),
      env: z.record(z.string(), z.string()),
      mode: z.union([z.string(), z.object({ force: z.boolean() })]),
      any: z.unknown(),
    });
    const args = {
      'files[0].path': { under: '/a' },
      'files.path': '/plum/i',
      'env.HOME': '\\s+',
      'mode.force': 'true',
    };
    const rules = [
      { tool: 'edit', args: { ...args, 'any.thing': '/\\brm\\b/' }, action: 'deny' },
      { tool: 'edit', args: { mode: '^safe$' }, action: 'allow' },
      { tool: 'edit', args: { mode: '^a$|(^b|^c)', any: 'md$|txt$' }, action: 'allow' },
      { tool: '*', action: 'ask' },
    ];
    const { send, logger } = start(rules, { tools: { edit: { description: 'Edits', parameters, execute() {} } } });
    await send();
    expect(logger.warnings).toEqual([]);
  });
});

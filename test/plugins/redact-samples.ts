// Texts for the shipped patterns, model-labelled. Each is written as it should come out, with `‹kind:value›` around
// what is to be found. Tokens are built from parts, so that no scanner takes them for real ones.
const cycle = (alphabet: string) => (length: number) =>
  Array.from({ length }, (_, at) => alphabet[(at * 37 + 11) % alphabet.length]).join('');
const mixed = cycle('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789');
const hex = cycle('0123456789abcdef');
const upper = cycle('ABCDEFGHIJKLMNOPQRSTUVWXYZ234567');
const base64url = (text: string) => Buffer.from(text).toString('base64url');

const s = (...parts: string[]) => `‹secrets:${parts.join('')}›`;
const each = (kind: string, values: string[]) => values.map((value) => `It is ‹${kind}:${value}›.`);
const PW = s('Plum7tree9');
const edge = (word: string, type: string) => `-----${word} ${type} KEY-----`;
const pem = (type: string, gap: string) =>
  [edge('BEGIN', type), ...Array(20).fill(mixed(64)), edge('END', type)].join(gap);

// prettier-ignore
const TOKENS = [
  ['sk-', 'proj-', mixed(150)], ['sk-', 'ant-api03-', mixed(95)], ['sk', '_live_', mixed(24)], ['rk', '_test_', mixed(99)],
  ['whsec', '_', mixed(32)], ['ghp', '_', mixed(36)], ['github', '_pat_', mixed(22), '_', mixed(59)],
  ['glpat', '-', mixed(20)], ['glrt', '-', mixed(40), '.01.', hex(9)], ['npm', '_', mixed(36)], ['pypi', '-', mixed(170)],
  ['dckr', '_pat_', mixed(27)], ['hf', '_', mixed(34)], ['xoxb', '-1234567890-', mixed(24)], ['xapp', '-1-A0123-', hex(64)],
  ['xoxe', '.xoxp-1-', mixed(160)], ['AK', 'IA', upper(16)], ['AI', 'za', mixed(35)], ['ya29', '.', mixed(180)],
  ['SG', '.', mixed(22), '.', mixed(43)], ['shpat', '_', hex(32)], ['sb', '_secret_', mixed(31)], ['hvs', '.', mixed(90)],
  [base64url('1234567890123456789'), '.', mixed(6), '.', mixed(38)], ['123456789', ':AA', mixed(33)],
  ['ghs', '_', mixed(36)], ['ghs', '_4711_eyJ', mixed(33), '.eyJ', mixed(380), '.', mixed(40), '-', mixed(45)], ['ghr', '_', mixed(76)],
  ['whsk', '_', mixed(86), '=='], ['npms', '_', mixed(48)], ['dckr', '_oat_', mixed(27)], ['glcbt', '-eyJ', mixed(40), '.', mixed(200), '.', mixed(43)],
  ['hf', '_oauth_', mixed(40)], ['hf', '_jwt_eyJ', mixed(17), '.eyJ', mixed(200), '.', mixed(86)], ['hvb', '.', mixed(24)],
  ['xoxe', '.xapp-1-', mixed(160)], ['xoxe', '-1-', mixed(140)], ['xwfp', '-', mixed(40), '.', mixed(20)], ['AS', 'IA', upper(28)],
  ['ya29', '.c.', mixed(12_000)], ['SG', '.', mixed(30), '.', mixed(35)], [base64url('98765432109876543'), '.', mixed(12), '.', mixed(27)],
  ['9007199254740993', ':AA', mixed(33)], ['glpat', '-', 'TobaKelUmixDoFaRenos'], ['sk', '_live_', 'OvaruLEKimodaSunelaToPix'],
  ...['a', 'r', 's', 'c'].map((kind) => ['xox', kind, '-2-1234567890-', hex(32)]), ['xoxe', '.xoxb-1-', mixed(160)],
  [base64url('{"alg":"dir","enc":"A256GCM"}'), '..', mixed(16), '.', mixed(200), '.', mixed(22)],
  ...[' ', '\n', '\n  ', '\n\t', '\r\n'].map((gap) => [base64url(`{${gap}"alg":"HS256"}`), '.', mixed(60), '.', mixed(43)]),
  ...[33, 201, 3000].map((header) => ['eyJ', mixed(header), '.eyJ', mixed(300), '.', mixed(43)]),
].map((parts) => parts.join(''));

// prettier-ignore
export const LEAKS = {
  secrets: [
    ...each('secrets', TOKENS),
    ...['RSA PRIVATE', 'OPENSSH PRIVATE', 'PRIVATE', 'SM2 PRIVATE', 'ML-DSA-44 PRIVATE'].map((type) => `key:\n${s(pem(type, '\n'))}\nend`),
    s(pem('PGP PRIVATE', '\n').replaceAll('KEY', 'KEY BLOCK').replace('\n', '\nComment: Kim, at work'.repeat(20) + '\n\n')),
    `{"pem":"${s(pem('PRIVATE', '\\n'))}","id":1}`,
    `https://api.telegram.org/bot${s('123456789', ':AA', mixed(33))}/getMe`,
    `TELEGRAM_BOT_TOKEN=${s('123456', ':', mixed(34))}`,
    `text=use+${s('123456789', ':AA', mixed(33))}+for+it`,
    `bots.txt:12:${s('123456789', ':AA', mixed(33))}`,
    `https://hooks.slack.com/${'services'}/T0123/B0456/${s(mixed(24))}`,
    `https://discord.com/api/${'webhooks'}/123456789012345678/${s(mixed(68))}?wait=true`,
    `https://api.telegram.org/file/bot${s('123456', ':', mixed(34))}/photos/1.jpg`,
    `https://hooks.slack.com/${'triggers'}/T0123/4711471147114/${s(hex(32))}`,
    `https://hooks.slack-gov.com/${'services'}/T0123/B0456/${s(mixed(24))}`,
    `https://discord.com/api/v10/${'webhooks'}/123456789012345678/${s(mixed(68))}/slack`,
    `Authorization: Bot ${s(mixed(70))}`,
    `Authorization: Bearer ${s(mixed(40))}`,
    `curl -H "Authorization: Basic ${s(btoa('app:Plum7tree9'))}" localhost`,
    `postgresql://app:${PW}@db:5432/shop`,
    `DATABASE_URL=postgres://app:${PW}@db.example.com/shop?sslmode=require`,
    `redis://:${PW}@cache:6379/0`,
    `'postgres://o'neil:${s("it's7here")}@db/shop'`,
    `https://aws:${s(mixed(700))}@packages.example.com`,
    `Authorization: bearer  ${s(mixed(12))}`,
    `{"password":"${s('Plum7\\\\')}","port":1}`,
    `password: '${s("Plum7''")}', user: 'app'`,
    `password = '${s("Pl\\'um7")}'; user = 'app'`,
    `{"out":"password: '${PW}'\\nuser: 'app'"}`,
    `password: "${PW}\nport: 1`,
    `mongodb+srv://app:${s('Pl%40m7%2Ftree')}@cluster.example.net/shop`,
    `amqp://app:${s('Pl@m7tree')}@mq.example.com`,
    `mysql://root:${s('Pl/m7+tree')}@db/shop`,
    `https://kim:${s('swordfish')}@git.example.com/acme/shop.git`,
    `jdbc:postgresql://db/shop?user=app&password=${PW}&ssl=true`,
    `Server=db;User Id=sa;Password=${s('Plum7tree9!')};Initial Catalog=shop;`,
    `Driver={SQL};UID=sa;PWD=${PW};`,
    `host=db user=app password=${PW} dbname=shop`,
    `AccountName=shop;AccountKey=${s(mixed(86), '==')};EndpointSuffix=core.windows.net`,
    `https://api.example.com/v1?api_key=${s(hex(32))}&page=2`,
    `aws_secret_access_key = ${s(mixed(18), '/', mixed(10), '+', mixed(10))}`,
    `"SecretAccessKey": "${s('/', mixed(39))}",\n"SessionToken": "${s(mixed(900))}"`,
    `PORT=80\nDB_PASSWORD=${PW}\nHOST=db`,
    `export SMTP_PASS=${s('xK9(mP2&v;L#q')} # mail`,
    `A=1\nDB_PASSWORD=${s('&Em$(0z,a=X)')}\nB=2`,
    `POSTGRES_PASSWORD=${s('postgres')}\r\n`,
    `JWT_SECRET="${s('correct horse battery')}"`,
    `SECRET_KEY='${s('a8#f$2k)x!0-m=q9')}'`,
    `MAPS_KEY=${s(hex(32))}`,
    `API_TOKEN=${s('plumtreeorchard')}`,
    `//registry.example.com/:_authToken=${s('3f2b8c1e-9a4d-4e7b-b1c6-5d8e2f0a7c39')}`,
    `{"user":"app","password":"${s('Pl\\"um 7')}","port":1}`,
    `{"clientSecret": "${s(mixed(40))}", "apiKey": "${s(hex(32))}"}`,
    `{"out":"A=1\\nDB_PASSWORD=${PW}\\nB=2"}`,
    `{"out":"{\\"password\\":\\"${PW}\\"}"}`,
    `db:\n  password: ${PW}\n  port: 5432`,
    `db:\n  password: ${s('swordfish')}\n`,
    `db:\n  password: '${s("it''s7here")}' # quoted`,
    `environment:\n  MYSQL_ROOT_PASSWORD: ${s('orchard')}\n  - REDIS_PASSWORD=${PW}`,
    `- name: DB_PASSWORD\n  value: "${PW}"`,
    `DB_PASSWORD_PROD=${PW}\nAPI_KEY_2=${s(hex(32))}`,
    `dbPassword: ${s('Summer.2026')}\n`,
    `password: >-\n  ${PW}\n`,
    `FB_PAGE_TOKEN=${s(mixed(40))}`,
    `shop login --token ${s(mixed(20))} --verbose`,
    `spring.datasource.password=${PW}`,
    `[![build](https://ci.example.com/badge.svg?token=${s(mixed(10))})](https://ci.example.com)`,
    `X-Api-Key: ${s(mixed(32))}`,
    `const password: string = '${PW}';`,
    `connect(user="app", password="${PW}")`,
    `$config['db_password'] = '${PW}';`,
    `mysql --password=${PW} shop`,
    `Use password: ${PW}.`,
    `PASSWORD=${s('kim@example.test')}`,
  ],
  cards: [
    ...each('cards', [
    '4242 4242 4242 4242', '5555-5555-5555-4444', '2223003122003222', '3782 822463 10005', '6011111111111117',
    '3566002020360505', '36227206271667', '6200000000000005', '6205500000000000004',
    '8171999927660000', '9792020000000001',
    ]),
    'Visa ‹cards:4222222222222›', '"card_number": "‹cards:424242424242424242›"', 'My card is ‹cards:6205 5000 0000 0000 004›.',
    'card ‹cards:4242 4242 4242 4242› 18/28', 'card ‹cards:4242 4242 4242 4242› 105', 'card ‹cards:4242424242424242› 105',
    'Visa ‹cards:4222222222222› 12/27', 'card ‹cards:4222 2222 2222 2› 12/27', 'card ‹cards:2000 0000 0000 0006› 12/27',
    'paymentCard: ‹cards:4222222222222›', 'creditcard=‹cards:4222222222222›', 'card ‹cards:1354 12345 678911›',
  ],
  emails: [
    ...each('emails', ['kim@example.test', 'ada.l+x@mail.example.co.uk', 'digit@example.com', "pat.o'neil@example.com"]),
    'mailto:‹emails:kim@example.test›?subject=hi',
    '‹emails:kim@example.test›: please call',
    'https://example.com:8080/u?to=‹emails:kim%40example.test›',
    'https://example.com:8080,‹emails:kim@example.test›',
  ],
  phones: [
    ...each('phones', [
      '+1 415 555 0132', '+14155550132', '(415) 555-0132', '415-555-0132', '415.555.0132', '1-800-555-0199',
      '+1 (415) 555-0132', '+44 20 7946 0958', '+44 (0)20 7946 0958', '020 7946 0958', '07700 900123',
      '+49 30 23125678', '030/23125678', '+33 1 99 00 12 34', '01 99 00 12 34', '(02) 5550 1234', '+81-3-1234-5678',
      '0450 00 12 34', '081234 56789',
    ]),
    '{"phone":"‹phones:4155550132›"}',
    'Tel. ‹phones:555 0132›, ask for Kim',
    '‹phones:+1 415 555 0132› 24 hours a day',
  ],
  ibans: [
    ...each('ibans', ['DE89370400440532013000', 'GB82 WEST 1234 5698 7654 32', 'FR14 2004 1010 0505 0001 3M02 606', 'NO9386011117947']),
    '‹ibans:BE68 5390 0754 7034› BIC GKCCBEBB',
  ],
  ssns: [...each('ssns', ['078-05-1120', '219-09-9999']), 'SSN: ‹ssns:078051120›', 'My social security number is ‹ssns:078 05 1120›'],
  ips: [
    ...each('ips', ['203.0.113.7', '10.0.0.1', '2001:db8::8a2e:370:7334', '2001:0db8:0000:0000:0000:ff00:0042:8329', 'fe80::1']),
    'http://‹ips:198.51.100.23›:8080/a',
    '[‹ips:2001:db8::1›]:443',
    '‹ips:192.0.2.0›/24',
  ],
};

// prettier-ignore
export const HARMLESS = [
  // Ids, hashes, versions and slugs
  'order 20261231093000126', 'order 2026123109300013', 'EAN 4006381333932', 'user 424242424242424242', `sha ab${'42'.repeat(8)}cd`,
  hex(40), hex(600), `sha512-${mixed(86)}==`, `base64,eyJ${mixed(9000)}`, '3f2b8c1e-9a4d-4e7b-b1c6-5d8e2f0a7c39',
  'sk-learn-tutorial-for-beginners', 'rk_integrate_with_fixed_steps', 'xoxb-your-bot-token', 'hf_hub_download',
  'hf_oauth_authorized_organization_name', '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', 'ghs_hazard_statements_by_class.json', `1798709400:${hex(40)}`,
  `11155111:0x${hex(20)}${hex(20).toUpperCase()}`, `1772359200:${mixed(34)}`,
  `arn:aws:sqs:eu-west-1:123456789012:Shop-OrdersQueue${upper(8)}-${mixed(12)}`, 'xoxo-mixtape4you2026', 'sk-PutYourOwnApiKeyInHere',
  'eworkflow_settings2.json',
  `MT${mixed(24)}.${mixed(6)}.${mixed(38)}`, '"card_id": 424242424242424242', 'video 6900000000000000005',
  'scorecard: 1747936959316', 'discard 106055673152960434', 'Visa 2024-02-13 2510',
  `"nextPageToken": "${mixed(40)}"`, `idempotency_key=${hex(32)}`, `PUBLIC_KEY=${mixed(44)}`, `CACHE_KEY=${hex(40)}`,
  `"password_hash": "${hex(64)}"`, '"registry-auth-token": "^5.0.2"', 'max_tokens: 4096', '"token_type": "bearer"',
  'sessionKey: "agent:main:4711"', 'PWD=/home/kim', '--- PASS: TestLogin2 (0.01s)',
  'postgres://<user>:<password>@<host>', 'JIRA_PROJECT_KEY=SHOP2026', `token: 0x${hex(40)}`, 'shop login --password --verbose', 'Pass --password followed by it',
  'shop --token <token> --secret <secret>', '<Buffer 08 00 00 00 00 00 00>', 'rfc2616#section-8.1.2.2',
  // Logins and URLs
  'git@github.com:acme/shop.git', 'ssh -T git@github.com', 'deploy@web.example.com:/srv/shop', 'ssh://deploy@example.com/shop',
  'git+ssh://git@github.com:acme/shop@v2', 'http://localhost:5173/@vite/client', 'http://localhost:${port}/@kim',
  `docker://alpine:3.20@sha256:${hex(64)}`, "['http://db:port','@kim']", 'postgres://user:password@localhost/db', 'postgres://app:${DB_PASSWORD}@db/shop',
  // Code
  'apiKey: process.env.X', 'password: z.string()', "password: '', user: 'app7'", 'password: "", user: "app7"', 'password: z.string().min(8),', '  password: string\n', 'password?: string;',
  'const token = await getToken();', 'token = tokens[i + 1]', 'self.password = password', 'connect(password=password, port=1)',
  'secret: config.oauth2.clientSecret,', 'api_key=os.environ["API_KEY"]', 'password: hashedPassword,', 'token: Token<T>;',
  'if (password === other) {', "type={shown ? 'password' : 'textarea'}", 'url + "?token=" + token + "&a=1"', 'password: &str,',
  'log("password: ", user2, "x")', "RESET_PASSWORD = 'auth/reset-password'", "token: 'punctuation.comma'", 'TOKEN=$(cat file)',
  `if (text.startsWith('${edge('BEGIN', 'PRIVATE')}')) return parse(text);`, 'const apiKey = key1 ?? key2;', 'secret = b64decode(raw)',
  'token = this.#next;', 'token: accessToken2,', 'secret = randomBytes2(30).toString()', 'API_KEY=process.env.KEY',
  "META_KEY = 'io.modelcontextprotocol/task'", 'SECRET_KEY=os.environ["KEY"]',
  'function sign(secret: string): Buffer {', 'token: /[a-z]{2}\\d/g,', "apiKey: envApiKeyAuth('A')",
  // Placeholders, labels and prose
  'API_KEY=your-api-key-here', 'API_KEY=\nPORT=8080', 'password: ${{ secrets.DB_PASSWORD }}', 'PASSWORD=<password>', 'password: ********',
  '"password": "Enter your password"', '"password": "Password"', "apiKey: 'OPENAI_API_KEY'", 'PRIVATE_KEY=./keys/id_rsa',
  'PASSWORD=[redacted]', '"password": "[redacted secret 7f3a]"', 'redis://:[redacted]@cache', 'The secret: patience and butter.',
  'Your password is safe with us.', 'password: required\n', 'The bearer of bad news', 'Authorization: Basic credentials', 'Authorization: Bearer YOUR_ACCESS_TOKEN',
  // Numbers
  '2026-12-31 09:30:00 +0100', '01.02.2026', '01-02-2026 10:30', '1798709400', '+37.7749295', '1 234 567 890', '$1,234,567.89',
  'ISBN 978-3-16-148410-0', '100 200 3000', 'part 123-45-67890', '000-12-3456', '666-12-3456', 'ticket 078051120',
  'DE89370400440532013001', 'v1.2.3.4', 'version 10.0.1.2', '1.3.6.1.4.1.311', 'Chrome/120.0.0.0', '300.1.2.3', '127.0.0.1', '0.0.0.0:80',
  'std::vector', 'face::add', '00:1a:2b:3c:4d:5e', '2026:12:31 09:30:00',
];

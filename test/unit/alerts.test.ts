import assert from 'node:assert/strict';
import { test } from 'node:test';
import { batchesOf, dueBatches, givenUp } from '../../lib/alerts/batches.ts';
import { noticeBody } from '../../lib/alerts/notice-body.ts';
import { addressesIn, noticeReceivers } from '../../lib/alerts/receivers.ts';
import { sendBatches } from '../../lib/alerts/send.ts';
import { addressesInSecret } from '../../lib/hosts/lambda/receivers.ts';
import { Backlog } from '../../lib/hosts/process/backlog.ts';
import { formatMessage } from '../../lib/queue/messages.ts';
import { timestamp } from '../../lib/util/duration.ts';
import { startServer } from '../support/chart-servers.ts';
import { helmqBin, type Obj, run } from '../support/cluster.ts';
import { urlSecret } from '../support/receivers.ts';

function stored(name: string, group: string, seconds = 0, message = 'it broke'): Obj {
  const notice = { event: group.split(' ')[0], key: { type: 't', namespace: 'apps', name }, kind: 'Thing', message };
  return {
    type: 'notice',
    name: `${name} ${group} ${seconds}`,
    at: timestamp(seconds * 1000),
    release: name,
    group,
    notice,
  };
}

const planOf = (messages: Obj[], windowMs?: number) =>
  batchesOf(messages, windowMs).map(
    ({ messages, dueAt }) => `${dueAt / 1000}s ${messages.map(({ release }) => release)}`,
  );

test('notices of a group share a message, which is due a window after the first', () => {
  const messages = [stored('a', 'failing x'), stored('b', 'failing y', 5), stored('c', 'failing x', 59)];
  assert.deepEqual(planOf(messages, 60_000), ['60s a,c', '65s b']);
  assert.deepEqual(planOf(messages), ['0s a', '5s b', '59s c']);
});

test("a release's notices keep their order, whatever groups are open", () => {
  const messages = [stored('a', 'recovered'), stored('b', 'failing x', 10), stored('b', 'recovered', 20)];
  messages.push(stored('c', 'recovered', 25), stored('b', 'failing x', 30), stored('d', 'failing x', 35));
  assert.deepEqual(planOf(messages, 60_000), ['60s a,c', '70s b,d', '80s b', '90s b']);
});

test('a masked value joins the first cause that differs only by it, and no two plain causes are joined', () => {
  const failing = (name: string, cause: string): Obj => {
    const failure = { kind: 'Unhealthy', step: 'wait', cause: `Job apps/${name}-check failed: ${cause}` };
    return { ...stored(name, `failing ${cause}`), subject: { name, namespace: 'apps', failure } };
  };
  const messages = [
    failing('masked', 'cannot reach "***" on port ***'),
    failing('plain', 'cannot reach "db.internal" on port 5432'),
    failing('other-value', 'cannot reach "cache.internal" on port 5432'),
    failing('other-words', 'cannot resolve "db.internal" on port 5432'),
    failing('other-mask', 'the password *** is wrong'),
  ];
  const due = (now: number) =>
    dueBatches(messages, 60_000, now).map((batch) => batch.messages.map(({ release }) => release));
  assert.deepEqual(due(59_999), []);
  assert.deepEqual(due(60_000), [['masked', 'plain'], ['other-value'], ['other-words'], ['other-mask']]);
});

test('a notice is kept for a day, an event for an hour, and 10,000 of each at most', () => {
  const [notice, event] = [stored('a', 'failing x'), { ...stored('b', ''), type: 'event' }];
  assert.deepEqual(givenUp([notice, event], 3_599_000), []);
  assert.deepEqual(givenUp([notice, event], 3_601_000), [event]);
  assert.deepEqual(givenUp([notice, event], 86_401_000), [notice, event]);
  assert.deepEqual(givenUp([notice, event, ...Array(10_000).fill({ ...event })], 0), [event]);
});

test('a message about 5,000 releases counts each once, and stays one message in Slack', () => {
  const many = Array.from({ length: 5000 }, (_, index) =>
    stored(`${'n'.repeat(200)}${index}`, 'failing x', 0, 'x'.repeat(4000)),
  );
  const { text, count, releases }: Obj = noticeBody([...many, many[0]], 'prod');
  assert.deepEqual([count, releases.length], [5000, 500]);
  assert.match(text, /^5000 releases are failing of one cause: .*, and 4980 more\.\n/);
  assert.ok(text.length < 4000, String(text.length));
  assert.equal(
    noticeBody([stored('a', 'recovered'), stored('b', 'recovered')], 'prod').text,
    '2 releases have recovered: Thing apps/a, Thing apps/b.\nDeployment: prod',
  );
});

test('a cause is text: it mentions nobody, links nothing and is not formatted', () => {
  const cause = '<!here> <!subteam^S1> <#C1> &lt; @everyone @Channel *** app@sha256:1 \u001b[2J';
  const { text, mrkdwn, message }: Obj = noticeBody([stored('a', 'failing x', 0, cause)], 'prod');
  assert.equal(
    text.split('\n')[1],
    '&lt;!here&gt; &lt;!subteam^S1&gt; &lt;#C1&gt; &amp;lt; @\u200beveryone @\u200bChannel *** app@sha256:1 \\u001b[2J',
  );
  assert.deepEqual([mrkdwn, message], [false, cause]);
});

test('addresses are parted by spaces, lines and commas, and a secret may hold them as JSON', () => {
  const [a, b] = ['https://a.invalid/x?to=1,2', 'arn:aws:sns:eu-west-1:111122223333:b'];
  for (const text of [`${a},${b}`, `${a}, ${b}`, `\n${a}\r\n${b}\n`]) assert.deepEqual(addressesIn(text), [a, b]);
  for (const json of [[a, b], { slack: a, pager: b }])
    assert.deepEqual(addressesInSecret(JSON.stringify(json)), [a, b]);
  assert.deepEqual(addressesInSecret(`${a}\n${b}`), [a, b]);
  assert.deepEqual(
    noticeReceivers([a, b, a], 'prod').map(({ name }) => name),
    ['URL 1', 'topic 2'],
  );
});

test('why a receiver failed is said without any of its address', async () => {
  const moved = await startServer(({ url }, response) => response.writeHead(302, { location: `${url}/new` }).end(url));
  const closed = await startServer(() => {});
  await closed.stop();
  const reasonFor = async (origin: string) => {
    const [receiver] = noticeReceivers([`${origin}/${urlSecret}`], 'prod');
    const batches = batchesOf([stored('a', 'failing x')], 0);
    return (await sendBatches(receiver!, batches, Infinity, new AbortController().signal)).reason;
  };
  try {
    assert.equal(await reasonFor(closed.url), 'cannot reach it: ECONNREFUSED');
    assert.equal(await reasonFor(moved.url), 'it answered 302 Found');
    assert.equal(moved.requests.length, 1);
    assert.match((await reasonFor(moved.url.replace('http', 'https')))!, /^cannot reach it: [A-Z_]+$/);
  } finally {
    await moved.stop();
  }
});

test('a bad address is refused by its place, and is not quoted', async () => {
  for (const [flags, variable, pattern] of [
    [
      ['--notify', 'http://127.0.0.1/a', `hooks/${urlSecret}`],
      '',
      /^error: URL 2 of --notify and HELMQ_NOTIFY: it is neither/,
    ],
    [['--log-format=json'], `ftp://${urlSecret}`, /^\{.*"level":"ERROR","message":"URL 1 of --notify/],
    [[`--events-addr=${urlSecret}:80`], '', /^error: --events-addr: it is not an http or https URL/],
    [['--listen=9090'], '', /must be a host and a port/],
  ] as const) {
    const { code, stderr } = await run(process.execPath, [helmqBin, 'run', ...flags], { HELMQ_NOTIFY: variable });
    assert.match(stderr, pattern);
    assert.deepEqual([code, stderr.includes(urlSecret)], [1, false]);
  }
});

test("the queue's age counts from when a message was due", () => {
  const backlog = new Backlog(1);
  const add = (sentAt: number, dueAt?: string) => {
    const body = formatMessage({ type: 'work', key: { type: 't', namespace: 'a', name: 'b' }, dueAt });
    backlog.add({ id: '', receiptHandle: '', receiveCount: 1, sentAt, body });
  };
  assert.equal(backlog.oldestMs(60_000), 0);
  add(0, timestamp(50_000));
  assert.equal(backlog.oldestMs(60_000), 10_000);
  add(20_000);
  assert.equal(backlog.oldestMs(60_000), 40_000);
});

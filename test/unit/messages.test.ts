import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatMessage, type Message, parseMessage } from '../../lib/queue/messages.ts';

const key = { type: 'helmcharts.helm.cattle.io', namespace: 'apps', name: 'web' };
const time = '2030-01-01T00:00:00.000Z';

// These texts may wait in a queue while helmq is upgraded. Add to them, and never change one.
const version1: [string, Message][] = [
  ['{"v":1,"type":"work","key":"helmcharts.helm.cattle.io/apps/web"}', { type: 'work', key }],
  [
    `{"v":1,"type":"work","key":"helmcharts.helm.cattle.io/apps/web","dueAt":"${time}"}`,
    { type: 'work', key, dueAt: time },
  ],
  [
    '{"v":1,"type":"work","key":"helmcharts.helm.cattle.io/apps/web","endedHolder":"worker"}',
    { type: 'work', key, endedHolder: 'worker' },
  ],
  [
    `{"v":1,"type":"dead-letter","key":"helmcharts.helm.cattle.io/apps/web","digest":"d","reason":"\\ud83d\\udca5\\uffff","time":"${time}"}`,
    { type: 'dead-letter', key, digest: 'd', reason: '💥\uffff', time },
  ],
  [
    `{"v":1,"type":"garbled","body":"{","reason":"r","time":"${time}"}`,
    { type: 'garbled', body: '{', reason: 'r', time },
  ],
];

test('messages of format version 1 are read and written, in plain ASCII', () => {
  for (const [text, message] of version1) {
    assert.deepEqual(parseMessage(text, 'now'), message);
    assert.equal(formatMessage(message), text);
  }
});

test('what cannot be read keeps its body and says why', () => {
  const reasons = {
    '': 'the message is not JSON',
    null: "the message is not in helmq's format version 1",
    '{"v":2,"type":"work"}': "the message is not in helmq's format version 1",
    '{"v":1,"type":"other"}': 'the message has no valid "type"',
    '{"v":1,"type":"work","key":"a/../.."}': 'the message has no valid "key"',
  };
  for (const [body, reason] of Object.entries(reasons)) {
    assert.deepEqual(parseMessage(body, time), { type: 'garbled', body, reason, time });
  }
});

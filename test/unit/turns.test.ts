// Who gets a worker next, and how many run at once.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setImmediate as tick } from 'node:timers/promises';
import { Backlog } from '../../lib/hosts/process/backlog.ts';
import { type Place, Places } from '../../lib/hosts/process/places.ts';
import { formatMessage } from '../../lib/queue/messages.ts';
import { Queue } from '../../lib/queue/queue.ts';
import type { Obj } from '../support/cluster.ts';

/** `a/1` is a change to the release 1 in the namespace a, and `a/1!` its retry. */
function work(id: string): Obj {
  const [namespace, name] = id.replace('!', '').split('/');
  return {
    type: 'work',
    key: { type: 'things.example.com', namespace, name },
    dueAt: id.endsWith('!') ? 'now' : undefined,
  };
}

function backlogOf(ids: string, maxPerGroup = Infinity) {
  const backlog = new Backlog(maxPerGroup);
  for (const id of ids.split(' ')) backlog.add({ id, body: id.includes('/') ? formatMessage(work(id)) : id } as Obj);
  return backlog;
}

describe('the backlog', () => {
  const rows = [
    ['namespaces take turns', 'a/1 a/2 a/3 b/1 b/2 c/1', 'a/1 b/1 c/1 a/2 b/2 a/3'],
    ["a change does not wait behind its own namespace's retries", 'a/1! a/2! a/3! a/4', 'a/1! a/4 a/2! a/3!'],
    ['what has no namespace, or cannot be read, has its turn too', 'a/1 a/2 /1 garbled', 'a/1 /1 garbled a/2'],
  ];
  for (const [title, arrived, served] of rows) {
    test(title, () => {
      const backlog = backlogOf(arrived);
      assert.equal(Array.from({ length: backlog.size }, () => backlog.next()?.message.id).join(' '), served);
      assert.deepEqual([backlog.size, backlog.next()], [0, undefined]);
    });
  }

  test('a namespace that has its share running waits until one ends', () => {
    const backlog = backlogOf('a/1 a/2! a/3 b/1', 2);
    const turns = [backlog.next(), backlog.next(), backlog.next(), backlog.next()];
    assert.deepEqual(
      turns.map((turn) => turn?.message.id),
      ['a/1', 'a/2!', 'b/1', undefined],
    );
    turns[0]?.end();
    assert.equal(backlog.next()?.message.id, 'a/3');
  });
});

test('slow holders stop counting against the limit, up to a limit of their own', async () => {
  const places = new Places(2, 1);
  const held: Place[] = [];
  for (let count = 0; count < 6; count++) void places.take().then((place) => held.push(place));
  const admittedAfter = async (act = () => {}) => (act(), await tick(), held.length);
  assert.equal(await admittedAfter(), 2);
  assert.equal(await admittedAfter(held[0].markSlow), 3);
  assert.equal(await admittedAfter(held[1].markSlow), 3, 'there is no room among the slow');
  assert.equal(await admittedAfter(held[0].leave), 4, 'the second slow one now has that room');
  assert.equal(await admittedAfter(held[1].leave), 4, 'two quick ones are at the limit');
  assert.equal(await admittedAfter(held[1].markSlow), 4, 'one that has left frees nothing');
  assert.equal(await admittedAfter(held[2].leave), 5);
});

describe('the queue', () => {
  test("a message's group is its namespace", async () => {
    let groups: string[] = [];
    const client: Obj = {
      send: async ({ input }) => ((groups = input.Entries.map((each) => each.MessageGroupId)), {}),
    };
    await new Queue(client, 'url').sendBatch(['a/1', 'a/2!', 'b/1', '/1', '/2'].map(work));
    assert.deepEqual(
      groups.map((group) => groups.indexOf(group)),
      [0, 0, 2, 3, 3],
    );
    for (const group of groups) assert.match(group, /^[!-~]{1,128}$/);
  });

  test('what has been read ahead is still waiting, so the watcher does not send it again', async () => {
    const Attributes = { ApproximateNumberOfMessages: '0', ApproximateNumberOfMessagesNotVisible: '9' };
    const queue = Object.assign(new Queue({ send: async () => ({ Attributes }) } as Obj, 'url'), {
      readAhead: { count: 5 },
    });
    assert.deepEqual(await queue.depth(), { waiting: 5, inFlight: 4, delayed: 0 });
  });
});

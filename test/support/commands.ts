import assert from 'node:assert/strict';
import type { Obj, TestCluster } from './cluster.ts';

export const cells = (table: string) =>
  table
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/ {3,}/));

/** helmq's commands against a cluster, with the checks that most tests make of them. */
export function commandsOn(cluster: TestCluster) {
  /** It must succeed. Resolves with its output. */
  async function helmq(...args: string[]) {
    const { code, stdout, stderr } = await cluster.helmq(...args);
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }
  return {
    helmq,
    json: async (...args: string[]): Promise<Obj> => JSON.parse(await helmq(...args, '-o', 'json')),
    async refused(pattern: RegExp, ...args: string[]) {
      const { code, stdout, stderr } = await cluster.helmq(...args);
      assert.match(stderr, pattern);
      assert.deepEqual([code, stdout], [1, '']);
    },
    /** The messages of a resource's Events that have this reason. */
    async eventsOf({ metadata }: Obj, reason: string): Promise<string[]> {
      const events = await cluster.list('Event', metadata.namespace);
      return events.flatMap((event) =>
        event.involvedObject.name === metadata.name && event.reason === reason ? event.message : [],
      );
    },
    /** Resolves with the record, once a pass has found that this waits behind a pause. */
    waiting: (resource: Obj, what: RegExp) =>
      cluster.settled(resource, ({ state }) => what.test(state.paused?.waiting ?? '')),
  };
}

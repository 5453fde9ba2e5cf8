// A record outlives its kind's entry in the watches file, and then says what was true when a worker last saw it.
import type { Heartbeat } from '../records/heartbeat.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { type ResourceType, typeName } from '../release/object.ts';
import type { Dialect } from '../dialects/dialect.ts';

/** Whether the last watcher to run left out the record's kind. Without its heartbeat nothing is known, so this is false. */
export function isUnserved({ record }: ReleaseRecord, heartbeat: Heartbeat | undefined): boolean {
  return heartbeat?.kinds?.some((type) => typeName(type) === record.key.type) === false;
}

/** `Nginx (nginxes.demo.example.com)` */
export function kindOf({ record: { key, state } }: ReleaseRecord): string {
  return state.resource ? `${state.resource.kind} (${key.type})` : key.type;
}

/** What is wrong with an unserved release, and both ways out. */
export function unservedMessage(found: ReleaseRecord): string {
  const { name, namespace } = found.metadata;
  return (
    `helmq does not serve the kind ${kindOf(found)}: start helmq with a --watches file that lists it. ` +
    'To delete the resource without helmq, remove its finalizer (the objects that it owns go with it, and no hook runs), ' +
    `then run: kubectl delete releaserecord ${name} -n ${namespace}`
  );
}

/** The built-in kinds, and those that the running helmq has from its watches file, by `plural.group`. */
export function servedTypes(dialects: Dialect[], heartbeat: Heartbeat | undefined): Map<string, ResourceType> {
  const types = [...dialects.map(({ type }) => type), ...(heartbeat?.kinds ?? [])];
  return new Map(types.map((type) => [typeName(type), type]));
}

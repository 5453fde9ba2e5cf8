import * as z from 'zod';
import { parseDuration } from '../util/duration.ts';

const duration = (fallback: string, description: string, mayBeZero = false): z.ZodType<number, string | undefined> =>
  z
    .string()
    .refine(
      (text) => (parseDuration(text) ?? -1) > (mayBeZero ? -1 : 0),
      `must be a duration${mayBeZero ? '' : ' above zero'}, such as 30s or 5m`,
    )
    .transform((text) => parseDuration(text) ?? 0)
    .prefault(fallback)
    .meta({ description, value: 'duration', fallback });

const count = (fallback: number, description: string): z.ZodType<number, number | undefined> =>
  z.int().positive().prefault(fallback).meta({ description, value: 'number', fallback });

const flag = (description: string): z.ZodType<boolean, boolean | undefined> =>
  z.boolean().prefault(false).meta({ description });

const name = z.string().regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, 'must be a Kubernetes name');

/** The names in a list with commas. Spaces and empty items do not count. */
export function namespaceList(text: string): string[] {
  return text.split(',').flatMap((item) => item.trim() || []);
}

export const namespacesSchema = z
  .string()
  .refine(
    (text) => namespaceList(text).every((item) => name.safeParse(item).success),
    'must be names of namespaces, with commas between them',
  );

/** Sets one helmq's notices and metrics apart from another's. */
export const deploymentName = z.string().regex(/^[0-9A-Za-z][\w-]{0,99}$/);

export const defaultSystemNamespace = 'helmq-system';

/** Every option of the controller, once. The flags of `helmq run` and the construct's props both come from it. */
export const settingsSchema = z.strictObject({
  systemNamespace: name
    .prefault(defaultSystemNamespace)
    .meta({ description: "the namespace of helmq's own records", value: 'name', fallback: defaultSystemNamespace }),
  watches: z.string().optional().meta({ description: 'an operator-sdk watches.yaml to serve', value: 'file' }),
  // The variable is checked where it is used, so that one meant for another program stops nothing else.
  watchNamespace: namespacesSchema
    .optional()
    .transform((text) => text ?? process.env.WATCH_NAMESPACE)
    .meta({
      description: 'serve operator-sdk resources in these namespaces only, with commas between them',
      value: 'names',
      fallback: '$WATCH_NAMESPACE, or all',
    }),

  defaultServiceAccount: name
    .optional()
    .meta({ description: 'act as this ServiceAccount of a resource that names none', value: 'name' }),
  noCrossNamespaceRefs: flag('refuse references to objects in other namespaces'),
  useHelm3Defaults: flag("Flux's UseHelm3Defaults: client-side apply, and no post-rendering of hooks"),
  defaultToRetryOnFailure: flag("Flux's DefaultToRetryOnFailure: retry a failed release without remedies"),
  disableChartDigestTracking: flag("Flux's DisableChartDigestTracking: keep OCI digests out of chart versions"),
  additiveCelDependencyCheck: flag(
    "Flux's AdditiveCELDependencyCheck: a dependency with a readyExpr must be Ready too",
  ),

  transientAttempts: count(5, 'transient failures in a row before a dead letter'),
  retryDelay: duration('2s', 'the first pause after a failure, doubled each time'),
  slowRetry: duration('15m', 'the pause between attempts once dead-lettered'),
  blockedAlertAfter: duration('15m', 'how long a release may be Blocked before it alerts'),
  unhealthyAlertAfter: duration('5m', 'how long a release may be Unhealthy before it alerts'),
  notifyWindow: duration('1m', 'how long a notice to a URL waits for others of its cause; 0s for not at all', true),
  waitPollMin: duration('1s', 'the shortest pause between looks at a hook or a rollout'),
  waitPollMax: duration('30s', 'the longest pause between looks at a hook or a rollout'),
  minInterval: duration('30s', "the floor under a resource's interval"),
  sweep: duration('12h', 'how often a settled release has a pass although nothing has changed'),
  valuesDelay: duration(
    '5s',
    "how long a Ready release's changed Secret or ConfigMap settles; 0s for not at all",
    true,
  ),
  timeSlice: duration('10s', 'how long a pass may go on before it lets others have a turn'),
  lockLease: duration('30s', 'how long a dead worker keeps its release locked'),
  deadLetterPass: duration('1m', 'how often healed dead letters are dropped from their queue'),

  firstByteTimeout: duration('10s', "how long a chart's server may stay silent"),
  downloadTimeout: duration('60s', 'the time limit for one download'),
  maxIndexMib: count(128, "the size limit for a repository's index, in MiB"),
  maxArchiveMib: count(20, 'the size limit for a chart archive, in MiB'),
  maxUnpackedMib: count(100, 'the size limit for an unpacked chart, in MiB'),
  maxGitMib: count(64, 'the size limit for a Git fetch, in MiB'),
  renderTimeout: duration('60s', 'the time limit for one render'),
  renderMemoryMib: count(640, 'the memory limit for one render, in MiB'),
  maxRenderOutputMib: count(64, "the size limit for a render's output, in MiB"),
});

/** Options as people give them. */
export type Options = Partial<z.input<typeof settingsSchema>>;

/** Options with their defaults, and durations in milliseconds. */
export type Settings = z.output<typeof settingsSchema>;

/** The flag that says that those who write resources are tenants, who have no claim to helmq's own AWS identity. */
export function tenantFlagOf({ defaultServiceAccount, noCrossNamespaceRefs }: Settings): string | undefined {
  if (defaultServiceAccount) return '--default-service-account';
  return noCrossNamespaceRefs ? '--no-cross-namespace-refs' : undefined;
}

export function parseSettings(options: unknown, nameOf: (option: string) => string = String): Settings {
  const result = settingsSchema.safeParse(options);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${nameOf(String(path[0]))}: ${message}` : message,
  );
  throw new Error(faults.join('; '));
}

// Writes the chart's values schema, so that it has every setting: `npm run chart-schema`.
import { writeFileSync } from 'node:fs';
import * as z from 'zod';
import { leastLimitMib } from '../lib/helm/memory-budget.ts';
import { deploymentName, settingsSchema } from '../lib/settings/settings.ts';

export const schemaFile = new URL('chart/values.schema.json', import.meta.url);

const object = (shape: z.ZodRawShape): z.ZodType => z.strictObject(shape).partial();
const [text, anyMap, texts] = [z.string(), z.looseObject({}), z.record(z.string(), z.string())];
const duration = z.string().regex(/^(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)$/);
// It is in the Pod's arguments, so it may hold no login.
const url = z.string().regex(/^https?:\/\/[^@]+$/);

const settings = Object.entries(settingsSchema.omit({ watches: true }).shape).map(([name, schema]) => {
  const { value, description = '' } = schema.meta() ?? {};
  return [
    name,
    (value === 'duration' ? duration : schema).meta({ description, value: undefined, fallback: undefined }),
  ] as const;
});

// Helm drops a key that is left empty, and the templates cannot do without these.
const needed = {
  image: object({ repository: text, tag: text, digest: text, pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']) }),
  replicas: z.int().min(0),
  settings: object({
    concurrency: z.int().positive(),
    memoryLimitMib: z.int().min(leastLimitMib),
    logFormat: z.enum(['text', 'json']),
    ...{ name: deploymentName, eventsAddr: url, queueUrl: url, deadLetterUrl: url },
    ...Object.fromEntries(settings),
  }),
  port: z.int().min(1024).max(65_535),
  notify: object({ secretName: text, key: text }),
  rbac: object({ create: z.boolean(), otherServiceAccounts: z.array(text), extraRules: z.array(anyMap) }),
  serviceAccount: object({ create: z.boolean(), name: text, annotations: texts }),
  watches: object({
    entries: z.array(z.looseObject({ group: text, version: text, kind: text, chart: text })),
    files: texts,
    volume: anyMap,
  }),
  serviceMonitor: object({ enabled: z.boolean(), interval: text, labels: texts }),
  prometheusRule: object({ enabled: z.boolean(), labels: texts }),
  ...{ resources: anyMap, podLabels: texts, podAnnotations: texts },
};

const list = z.array(anyMap);
const optional = {
  // `enabled` is for a parent chart's `condition`.
  ...{ global: anyMap, enabled: z.boolean(), imagePullSecrets: z.array(z.strictObject({ name: text })) },
  ...{ podSecurityContext: anyMap, affinity: anyMap, priorityClassName: text, nodeSelector: texts },
  ...{ env: list, extraVolumes: list, extraVolumeMounts: list, tolerations: list },
};

const values = z.strictObject(optional).partial().extend(needed);

export const schemaText = `${JSON.stringify(z.toJSONSchema(values, { io: 'input', target: 'draft-7' }), undefined, 2)}\n`;

if (import.meta.main) writeFileSync(schemaFile, schemaText);

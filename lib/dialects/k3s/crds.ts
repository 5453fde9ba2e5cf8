import type * as z from 'zod';
import { anyValue, buildCrd, openObject } from '../../kube/crds.ts';
import type { JsonObject } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import { chartSchema, configSchema, helmChartConfigs, helmCharts } from './schema.ts';

function specOf(shape: Record<string, z.ZodOptional<z.ZodType>>, description: string): JsonObject {
  const fields = Object.entries(shape).map(
    ([name, field]) => [name, anyValue(field.unwrap().description ?? '')] as const,
  );
  // Server-side apply leaves a null where it has removed the last field.
  return { ...openObject(description, Object.fromEntries(fields)), nullable: true };
}

export function k3sCrds(): KubeObject[] {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return [
    buildCrd({
      type: helmCharts,
      shortNames: ['hc'],
      hasStatus: true,
      schema: {
        type: 'object',
        description: 'A Helm release that helmq keeps installed.',
        properties: {
          spec: specOf(chartSchema.shape, 'The chart and its values.'),
          status: openObject('The Ready condition says how the release is doing, and why.'),
        },
      },
      columns: [
        { name: 'Chart', type: 'string', jsonPath: '.spec.chart' },
        { name: 'Version', type: 'string', jsonPath: '.spec.version' },
        { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
        { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
        { name: 'Repo', type: 'string', jsonPath: '.spec.repo', priority: 1 },
        { name: 'TargetNamespace', type: 'string', jsonPath: '.spec.targetNamespace', priority: 1 },
        { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
      ],
    }),
    buildCrd({
      type: helmChartConfigs,
      shortNames: ['hcc'],
      schema: {
        type: 'object',
        description: 'Overrides for the HelmChart of the same name and namespace.',
        properties: { spec: specOf(configSchema.shape, "They win over the HelmChart's own, except its set.") },
      },
    }),
  ];
}

// What a move would break besides the releases themselves.
import type { Dialect, Surveying } from '../../dialects/dialect.ts';
import { messageOf } from '../../failures/failure.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { apiVersionOf, type KubeObject, refOf } from '../../release/object.ts';
import type { ChartSources, Inspector } from '../inspection.ts';
import { objectView } from '../preview/views.ts';
import type { Warning } from './report.ts';

interface Found {
  object: KubeObject;
  file?: string;
  line?: number;
}

const unplaced = { flags: [], object: null, file: null, line: null };

export function warningsOn(found: Found[], dialects: Dialect[], surveying: Surveying): Warning[] {
  return found.flatMap(({ object, file = null, line = null }) => {
    const named = objectView(refOf(object));
    const warnings = dialects.flatMap(({ survey }) => survey.warnings?.(object, surveying) ?? []);
    return warnings.map(({ code, message, flags = [] }) => ({ code, message, flags, object: named, file, line }));
  });
}

/** They are looked for in every namespace, since an Alert or a rule may be about any. */
export async function warningsInCluster(
  kube: KubeClient,
  dialects: Dialect[],
  surveying: Surveying,
): Promise<Warning[]> {
  const kinds = dialects.flatMap(({ survey }) => survey.surroundings ?? []);
  const warnings: Warning[] = [];
  for (const { group, kind, name } of new Set(kinds)) {
    const type = await kube.typeInGroup(group, kind);
    if (!type) continue;
    const fieldSelector = name && `metadata.name=${name}`;
    const listed = await kube.list({ type }, { fieldSelector }).catch(ignoring(403));
    const found = listed?.map((object) => ({ object: { ...object, apiVersion: apiVersionOf(type), kind } }));
    const message = `no ${kind} was checked, for lack of the right to list them in all namespaces`;
    warnings.push(
      ...(found ? warningsOn(found, dialects, surveying) : [{ ...unplaced, code: 'unchecked', message } as const]),
    );
  }
  return warnings;
}

/** An operator's chart that cannot be loaded fails every resource of its kind, even if there is none yet. */
export async function unloadableCharts(
  dialects: Dialect[],
  { sources, signal = new AbortController().signal }: Inspector & { sources: ChartSources },
): Promise<Warning[]> {
  const warnings: Warning[] = [];
  for (const { survey, type } of dialects) {
    if (!survey.chart) continue;
    try {
      await sources.load(survey.chart, await sources.resolve(survey.chart, { signal }), { signal });
    } catch (error) {
      warnings.push({
        ...unplaced,
        code: 'chart',
        message: `the chart of ${type.kind} cannot be used: ${messageOf(error)}`,
      });
    }
  }
  return warnings;
}

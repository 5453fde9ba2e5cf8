import { type Failure, messageOf } from '../../failures/failure.ts';
import { hintFor } from '../../failures/hint.ts';
import { oneLine } from '../../util/text.ts';
import type { Findings, TemplatePlace } from '../explanation.ts';
import type { Inspection } from '../inspection.ts';
import { cut, linesAround } from '../values/lines.ts';
import { uniqueByPath } from '../values/paths.ts';
import { Evidence, type Lead } from './evidence.ts';
import { traceObject } from './object-fault.ts';
import { traceOutputError } from './output-error.ts';
import { traceSchemaError } from './schema-error.ts';
import { traceTemplateError } from './template-error.ts';
import { traceUnservedKind } from './unserved-kind.ts';

export type Fault = Pick<Failure, 'cause' | 'step' | 'object' | 'chart'>;

const maxValues = 10;
const maxRemarkLength = 400;

/** What a cause says by itself. */
export function untraced(cause: string, ...limits: string[]): Findings {
  const [, file] = / \(in (\S+)\)$/.exec(cause) ?? [];
  return { template: file ? { file, lines: [] } : undefined, values: [], hint: hintFor(cause), limits };
}

/** Finds where a failure can be mended. It never fails: what it cannot read, it names as a limit. */
export async function trace(inspection: Inspection, fault: Fault): Promise<Findings> {
  const plain = untraced(fault.cause);
  const remark = (text: string): string => cut(oneLine(inspection.mask(text)), maxRemarkLength);
  try {
    if (fault.step === 'values') return { ...plain, input: await unreadableLayer(inspection, fault.cause) };
    if (!fault.object && !['render', 'preflight'].includes(fault.step)) return plain;
    const { id } = await inspection.chart();
    if (fault.chart && fault.chart !== id)
      return untraced(fault.cause, 'the source no longer has the chart that failed');

    const evidence = await Evidence.gather(inspection);
    const { file, line, values = [], hint } = (await leadFor(evidence, fault, plain.hint)) ?? {};
    const map = values.length > 0 ? await evidence.values() : undefined;
    return {
      template: file ? evidence.placeOf(file, line) : plain.template,
      values: uniqueByPath(values.flatMap((path) => map?.placeOf(path) ?? [])).slice(0, maxValues),
      hint: hint ? remark(hint) : plain.hint,
      limits: [],
    };
  } catch (error) {
    inspection.signal.throwIfAborted();
    const reason = inspection.mask(messageOf(error));
    return reason === fault.cause ? plain : untraced(fault.cause, `cannot trace the cause: ${remark(reason)}`);
  }
}

async function leadFor(evidence: Evidence, { cause, object }: Fault, hint?: string): Promise<Lead | undefined> {
  if (object?.name) return traceObject(evidence, cause, object, hint);
  return (
    (await traceSchemaError(evidence, cause)) ??
    (await traceTemplateError(evidence, cause)) ??
    (await traceOutputError(evidence, cause)) ??
    (await traceUnservedKind(evidence, cause, hint))
  );
}

async function unreadableLayer(inspection: Inspection, cause: string): Promise<TemplatePlace | undefined> {
  const line = Number(/\bline (\d+):/.exec(cause)?.[1]);
  const layer = line
    ? (await inspection.spec()).values.find(({ origin }) => cause.startsWith(`${origin}: `))
    : undefined;
  if (layer?.type !== 'text') return undefined;
  // Helm counts lines from the start of the document, and does not say which document.
  if (/\S[^]*^---/m.test(layer.text)) return undefined;
  return { file: layer.origin, line, lines: layer.secret ? [] : linesAround(layer.text, line, 2, inspection.mask) };
}

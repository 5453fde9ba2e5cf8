import type { Inputs } from '../../dialects/dialect.ts';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import type { ChartSource } from '../../release/chart.ts';
import type { ResourceType } from '../../release/object.ts';
import { oneLine, shortened } from '../../util/text.ts';
import { Inspection, type Inspector, type Subject } from '../inspection.ts';
import { nextRevision } from '../preview/next-revision.ts';
import { withStandIns } from '../preview/stand-ins.ts';
import { lackingRight } from '../preview/stored-diff.ts';
import type { Finding, Note, Refusal } from './report.ts';

/** Whether helmq can serve a resource, by the reconciler's own reading of its spec. It fetches no chart. */
export async function judgeSupport({ dialect, resource, inputs }: Subject): Promise<Finding> {
  let lastRead: ResourceType | undefined;
  const read: Inputs['peek'] = (type, namespace, name) => inputs.peek((lastRead = type), namespace, name);
  const cautions = (chart?: ChartSource): Note[] => dialect.survey.cautions?.(resource, chart) ?? [];
  try {
    const { notes, chart } = await dialect.readSpec(resource, { ...inputs, watch: read, peek: read });
    const remarks = notes.map((message): Note => ({ code: 'remark', message }));
    return { support: 'supported', refusals: [], notes: [...peerNotes(chart), ...cautions(chart), ...remarks] };
  } catch (error) {
    const { kind, message } = asReleaseError(error);
    // A refusal by the API server says nothing of the resource.
    if (kind === 'Permanent' && error instanceof ReleaseError)
      return { support: 'unsupported', refusals: refusalsIn(message), notes: cautions() };
    const missing: Note = { code: 'missing-input', message };
    // Secrets and ConfigMaps are read once the fields have passed, and hold none that could be refused.
    if (lastRead?.group !== '') return { support: 'unknown', refusals: [], notes: [missing, ...cautions()] };
    const { subject } = await withStandIns({ dialect, resource, inputs });
    const { chart } = (await dialect.readSpec(resource, subject.inputs).catch(() => undefined)) ?? {};
    return { support: 'supported', refusals: [], notes: [missing, ...peerNotes(chart), ...cautions(chart)] };
  }
}

function peerNotes(chart?: ChartSource): Note[] {
  const message = `it needs source-controller, for ${chart?.needsPeer?.join(' and ')}`;
  return chart?.needsPeer ? [{ code: 'needs-source-controller', message }] : [];
}

/** A dialect reports each fault as `field: what is wrong`. */
function refusalsIn(text: string): Refusal[] {
  return text.split(/; (?=(?:[A-Z]\w+ )?spec[.:])/).map((fault) => {
    const [, field = null, message = fault] = /^((?:[A-Z]\w+ )?spec\S*|annotation \S+): (.*)/s.exec(fault) ?? [];
    return { field, message };
  });
}

/** An operator's chart is at hand, so its release is supported only if that renders. */
export async function withOwnChart(finding: Finding, inspector: Inspector, subject: Subject): Promise<Finding> {
  if (finding.support !== 'supported' || !subject.dialect.survey.chart) return finding;
  const inspection = new Inspection(inspector, subject);
  try {
    await nextRevision(inspection);
    return finding;
  } catch (error) {
    const message = shortened(oneLine(inspection.mask(messageOf(error))), 2000).replace(/^chart: /, '');
    const isSure = inspection.step === 'source' || (inspector.kube && !lackingRight(error));
    if (isSure && asReleaseError(error).kind === 'Permanent')
      return { ...finding, support: 'unsupported', refusals: [{ field: 'chart', message }] };
    const note: Note = { code: 'render', message: `its chart does not render here: ${message}` };
    return { ...finding, support: 'unknown', notes: [...finding.notes, note] };
  }
}

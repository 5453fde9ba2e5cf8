import { render } from '../../helm/render.ts';
import { fromJson, type JsonObject } from '../../util/json.ts';
import type { ValuesLayer } from '../../release/values-layer.ts';
import { Allowance, type ChartFile, editFiles, ownPath, pack, unpack } from '../../sources/chart/archive.ts';
import type { Inspection } from '../inspection.ts';
import type { ChartPart } from './chart-tree.ts';
import { ValueMap } from './value-map.ts';

export async function chartFiles(inspection: Inspection): Promise<ChartFile[]> {
  return (await unpack((await inspection.chart()).archive, new Allowance(inspection.settings))).files;
}

/** The spec's layers, over those of the last revision where it asks to keep them. */
export async function layersOf(inspection: Inspection): Promise<ValuesLayer[]> {
  const { values, upgrade } = await inspection.spec();
  const last = upgrade.reuseValues ? await inspection.baseline() : undefined;
  if (!last) return values;
  // Helm's storage does not say which of them came from a Secret.
  const secret = values.some((layer) => layer.secret);
  return [{ type: 'data', origin: `revision ${last.number}`, data: last.release.config ?? {}, secret }, ...values];
}

/** Has Helm itself merge defaults, subcharts and globals, for a copy of the chart whose one template prints them. */
export async function mergedValues(inspection: Inspection, files: ChartFile[], parts: ChartPart[]): Promise<ValueMap> {
  const { settings, signal, mask } = inspection;
  const [{ target }, chart, values] = [await inspection.spec(), await inspection.chart(), await layersOf(inspection)];
  const printer = { path: 'templates/NOTES.txt', data: Buffer.from('{{ toJson .Values }}') };
  const archive = await pack([...(await editFiles(files, withValuesOnly)), printer]);
  const request = { action: 'install', target, chart: { ...chart, archive }, values, validateValues: false } as const;
  const { info } = await render(request, { settings, signal });
  return new ValueMap(fromJson(info.notes ?? '{}') as JsonObject, values, parts, mask);
}

function withValuesOnly(file: ChartFile): ChartFile | undefined {
  if (/^(templates|crds)\//.test(ownPath(file.path))) return undefined;
  if (file.path !== 'Chart.yaml') return file;
  return { ...file, data: Buffer.from(file.data.toString().replace(/^kubeVersion:.*$/m, '')) };
}

import { isJsonObject, type Json } from '../util/json.ts';
import type { KubeObject } from '../release/object.ts';
import type { ValuesLayer } from '../release/values-layer.ts';
import { formsOf, harmless, type SecretForms } from './secret-forms.ts';
import { secretSpans } from './secret-spans.ts';
import { applySet } from './set.ts';
import { parseYamlDocuments } from '../yaml/yaml.ts';

export const mask = '***';

/** Masks the values of secret layers, and the extra strings, in the forms in which messages quote them. */
export function scrubberFor(layers: ValuesLayer[], extraSecrets: string[] = []): (text: string) => string {
  let forms: SecretForms | undefined;
  return (text) => {
    forms ??= formsOf([...layers.filter((layer) => layer.secret).flatMap(stringsOfLayer), ...extraSecrets]);
    return forms.exact.all.length > 0 ? scrub(text, forms) : text;
  };
}

/** The values of a Secret, decoded. */
export function secretStrings({ apiVersion, kind, data, stringData }: KubeObject): string[] {
  if (apiVersion !== 'v1' || kind !== 'Secret') return [];
  const decoded = scalarsOf(data).map((encoded) => {
    const text = Buffer.from(encoded, 'base64').toString();
    // What does not survive decoding is binary, or plain text that a chart forgot to encode.
    return Buffer.from(text).toString('base64') === encoded.replace(/\s/g, '') ? text : encoded;
  });
  return [...decoded, ...scalarsOf(stringData)];
}

function scalarsOf(value: Json | undefined): string[] {
  if (Array.isArray(value) || isJsonObject(value)) return Object.values(value).flatMap(scalarsOf);
  if (typeof value === 'string') return [value];
  if (typeof value !== 'number' && typeof value !== 'bigint') return [];
  if (harmless.test(String(value))) return [String(value)];
  // Templates print a large number as 1.234567e+06, and a schema's error as 1.234567×10⁰⁶ or 123,456.
  const exponential = Number(value).toExponential();
  const [mantissa = ''] = exponential.split('e');
  const grouped = value.toLocaleString('en-US', { maximumFractionDigits: 20 });
  return [String(value), String(Number(value)), exponential.replace(/\+(\d)$/, '+0$1'), mantissa, grouped];
}

function stringsOfLayer(layer: ValuesLayer): string[] {
  if (layer.type === 'data') return scalarsOf(layer.data);
  try {
    if (layer.type === 'text') return scalarsOf(parseYamlDocuments(layer.text));
    return scalarsOf(applySet({}, layer.flag, layer.assignment));
  } catch {
    if (layer.type === 'text') return layer.text.split(/[\r\n]+/).flatMap(partsOfBrokenLine);
    const value = layer.assignment.slice(layer.assignment.indexOf('=') + 1);
    return [value, ...value.split(/[,=.[\]{}"]/)];
  }
}

function partsOfBrokenLine(line: string): string[] {
  const value = line.replace(/^[\s-]*([^:]*:\s)?/, '').trim();
  const pieces = value.split(/[,[\]{}"']|:\s|\s#/).map((piece) => piece.trim());
  // An unquoted password that starts with one of these is reported as an anchor or a tag, up to its first symbol.
  return [line.trim(), value, value.replace(/^["'*&!]|["']$/g, ''), /^[*&!]([\w-]*)/.exec(value)?.[1] ?? '', ...pieces];
}

/** Every match is found in the original text, so that secrets that overlap leave nothing of each other. */
function scrub(text: string, forms: SecretForms): string {
  let result = '';
  let shownFrom = -1;
  for (const [start, end] of secretSpans(text, forms).sort(([a], [b]) => a - b)) {
    if (start > shownFrom) result += text.slice(Math.max(shownFrom, 0), start) + mask;
    shownFrom = Math.max(shownFrom, end);
  }
  return result + text.slice(Math.max(shownFrom, 0));
}

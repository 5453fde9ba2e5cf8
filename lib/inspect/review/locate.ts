import { splitYamlDocuments } from '../../yaml/yaml.ts';
import type { Explanation, ValuePath } from '../explanation.ts';
import { parseResources } from '../files/documents.ts';
import { lineFinder } from '../values/lines.ts';
import type { SideRelease } from './side.ts';

export interface Location {
  file: string;
  line: number | null;
}

/** Where a release is written, or the patch or line that sets the field or value which a failure blames. */
export async function locate({ document, subject, side }: SideRelease, failure?: Explanation): Promise<Location> {
  const { kind, metadata } = subject.resource;
  const places: (Location & { lineOf: (path: ValuePath) => number | undefined })[] = [];
  // The last patch has the last word.
  const patches = failure ? document.unit.files.filter((file) => file !== document.file).reverse() : [];
  for (const file of [...patches, document.file]) {
    const text =
      (await side.tree.kind(file)) === 'file' ? (await side.tree.read(file)).toString().replace(/\r\n?/g, '\n') : '';
    const ofKind = text.includes(kind)
      ? parseResources(text, file).documents.filter(({ object }) => object.kind === kind)
      : [];
    // A prefix or a variable may have changed its name since.
    const own =
      ofKind.find(({ object }) => object.metadata.name === metadata.name) ??
      (file === document.file ? ofKind[0] : undefined);
    const part = own && splitYamlDocuments(text).findLast(({ line }) => line <= own.line);
    if (!part) continue;
    const find = lineFinder(part.text);
    places.push({ file, line: own.line, lineOf: (path) => (find(path) ?? NaN) + part.line - 1 || undefined });
  }
  for (const path of blamedBy(failure)) {
    const place = places.find(({ lineOf }) => lineOf(path));
    if (place) return { file: place.file, line: place.lineOf(path) ?? null };
  }
  return { file: document.file, line: places.find(({ file }) => file === document.file)?.line ?? null };
}

function blamedBy(failure?: Explanation): ValuePath[] {
  const field = /^spec[\w.[\]]+(?=:)/.exec(failure?.cause ?? '')?.[0].match(/\w+/g);
  const values = (failure?.values ?? []).flatMap(({ path, origin }): ValuePath[] => {
    if (origin?.layer === 'values') return [['spec', 'values', ...path]];
    return origin?.layer === 'spec'
      ? [['spec', ...path]]
      : origin?.layer === 'valuesContent'
        ? [['spec', 'valuesContent']]
        : [];
  });
  return [...(field ? [field.map((key) => (/^\d+$/.test(key) ? Number(key) : key))] : []), ...values];
}

import { glob, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Dialect } from '../../dialects/dialect.ts';
import { placeOf } from '../../inspect/files/documents.ts';
import { isOfType } from '../../inspect/files/inputs.ts';
import { readResources } from '../../inspect/files/read.ts';
import { type ReleaseView, titleOf } from '../../inspect/release-view.ts';
import type { KubeClient } from '../../kube/client.ts';
import { typeName } from '../../release/object.ts';

/** How a release should end: Ready, or as a dead letter whose cause holds `cause`. */
export interface Expectation {
  resource: string;
  name: string;
  cause?: string;
}

/** Where the examples say that their charts are. */
export const repositoryPort = 8879;

const namespace = 'default';
const causeAnnotation = 'demo.helmq.dev/expected-cause';

/** Gives a copy of the examples the address that the repository really got. */
export async function useRepository(examples: string, url: string): Promise<void> {
  for await (const file of glob('{releases,fixes}/*.yaml', { cwd: examples })) {
    await edit(join(examples, file), (text) => text.replaceAll(`http://127.0.0.1:${repositoryPort}`, url));
  }
}

/** Sets the minor version of the chart `web` in a copy of the examples, so that clusters differ. */
export function setWebMinorVersion(examples: string, minor: number): Promise<void> {
  return edit(join(examples, 'charts/web/Chart.yaml'), (text) => text.replace(/(?<=^version: \d+\.)\d+/m, `${minor}`));
}

async function edit(file: string, change: (text: string) => string): Promise<void> {
  await writeFile(file, change(await readFile(file, 'utf8')));
}

/** Creates every object in a folder's files, and resolves with what is expected of those that are releases. */
export async function applyExamples(kube: KubeClient, dialects: Dialect[], folder: string): Promise<Expectation[]> {
  const { documents, skipped } = await readResources([folder]);
  if (skipped[0]) throw new Error(`${placeOf(skipped[0])}: ${skipped[0].message}`);
  const expectations: Expectation[] = [];
  for (const { object } of documents) {
    const type = await kube.typeOf(object.apiVersion, object.kind);
    if (!type) throw new Error(`the sandbox does not serve ${object.apiVersion} ${object.kind}`);
    const { name, annotations } = object.metadata;
    await kube.patch({ type, namespace, name }, 'apply', object, { fieldManager: 'kubectl' });
    if (dialects.some((dialect) => isOfType(object, dialect.type))) {
      expectations.push({ resource: typeName(type), name, cause: annotations?.[causeAnnotation] });
    }
  }
  return expectations;
}

export function viewFor({ resource, name }: Expectation, views: ReleaseView[]): ReleaseView | undefined {
  return views.find((view) => view.resource === resource && view.name === name);
}

/** One line for each release that did not end as expected. */
export function surprises(expectations: Expectation[], views: ReleaseView[]): string[] {
  return expectations.flatMap((expectation) => {
    const { name, cause } = expectation;
    const view = viewFor(expectation, views);
    if (!view) return `${name} was never reconciled`;
    const isMet = cause ? view.deadLetteredAt && view.failure?.cause.includes(cause) : view.state === 'Ready';
    const wanted = cause ? `a dead letter with "${cause}"` : 'Ready';
    return isMet ? [] : `${titleOf(view)} should be ${wanted}, and is ${view.state}: ${view.message}`;
  });
}

// All that one entry of a repository puts on its cluster, following Flux's Kustomizations down from it.
import { availableParallelism } from 'node:os';
import pMap from 'p-map';
import { messageOf } from '../../failures/failure.ts';
import { describeObject, identityOf, type KubeObject, refOf } from '../../release/object.ts';
import type { Tree } from '../../sources/chart/folder.ts';
import { sha256, valueAt } from '../../util/json.ts';
import type { ResourceDocument } from '../files/documents.ts';
import { bootstrapSource, builtFolderOf, type Entry } from './entries.ts';
import { type FluxFields, fluxFieldsOf, isFluxKustomization } from './flux-kustomization.ts';
import { artifactView, copiesOf, generatorOf, sourceOf, type View } from './generated-artifacts.ts';
import { repositoryId } from './git.ts';
import { FileFault } from './kustomize-inputs.ts';
import type { Builds } from './kustomize.ts';
import { type Applied, appliedBy, build, readPlain, type Unit } from './unit.ts';
import { type Substituted, substituteAll, substituteGiven, type Variables, variablesOf } from './variables.ts';

export interface Checkout {
  tree: Tree;
  builds: Builds;
  /** From `--var`. */
  variables: Map<string, string>;
  /** Objects that the cluster has and the repository lacks. */
  extras: ResourceDocument[];
  /** The addresses of the repository itself. */
  remotes: string[];
}

type SourceRef = FluxFields['sourceRef'];

interface Pending {
  document: Applied;
  unit: Unit & { spec: FluxFields };
  isBuilt?: boolean;
}

const newUnit = (id: string, parent?: Unit): Unit => ({
  id,
  parent,
  files: [],
  built: [],
  remoteBases: [],
  programs: [],
});

export class ClusterFiles {
  readonly folder: string;
  readonly units: Unit[] = [];
  /** What variables from Secrets came to. */
  readonly secrets = new Set<string>();
  /** The Kustomizations that build something other than this repository, by the ID of their unit. */
  readonly unfollowed = new Map<string, string>();
  readonly #objects = new Map<string, Applied>();
  readonly #pending = new Set<Pending>();
  readonly #checkout: Checkout;
  #rootSource?: Partial<SourceRef>;

  static async read(checkout: Checkout, entry: Entry): Promise<ClusterFiles> {
    const cluster = new ClusterFiles(checkout, entry.folder);
    await cluster.#start(entry);
    await cluster.#follow();
    return cluster;
  }

  private constructor(checkout: Checkout, folder: string) {
    this.#checkout = checkout;
    this.folder = folder;
  }

  get objects(): Applied[] {
    return [...this.#objects.values()];
  }

  /** Whether a source's URL is that of the repository itself. */
  isOwnUrl(url: string): boolean {
    return [...this.#checkout.remotes, ...this.#bootstrapUrls()].some((own) => repositoryId(own) === repositoryId(url));
  }

  /** Of the source from which Flux builds the cluster's own folder. A fork or a mirror has another remote. */
  #bootstrapUrls(): string[] {
    const { namespace, name = bootstrapSource } = this.#rootSource ?? {};
    const url = valueAt(this.#find({ kind: 'GitRepository', name }, namespace ?? bootstrapSource), ['spec', 'url']);
    return typeof url === 'string' ? [url] : [];
  }

  async #start({ folder, kustomizations, files }: Entry): Promise<void> {
    const { tree, builds } = this.#checkout;
    const units = await pMap(
      [...kustomizations, ...files],
      async (path) => {
        const unit = newUnit(path);
        await this.#attempt(unit, { file: path }, async () => {
          if (kustomizations.includes(path)) return build(unit, this.#repository, { path }, builds);
          unit.digest = sha256(await tree.read(path));
          readPlain(unit, path, await tree.read(path));
        });
        return unit;
      },
      { concurrency: availableParallelism() },
    );
    // A Kustomization that builds the cluster's own folder has the last word on all of it.
    const isRoot = ({ object }: { object: KubeObject }): boolean => builtFolderOf({ object }) === folder;
    const root = units.flatMap(({ built }) => built).find(isRoot)?.object;
    this.#rootSource = root && {
      namespace: root.metadata.namespace,
      ...(valueAt(root, ['spec', 'sourceRef']) as object),
    };
    for (const unit of units) {
      if (root) unit.built = unit.built.filter(isRoot);
      this.units.push(unit);
      await this.#apply(unit, (text) => ({
        text: substituteGiven(text, this.#checkout.variables),
        secrets: [],
        unknown: [],
      }));
    }
  }

  /** A Kustomization waits for its source and its variables for as long as another may still bring them. */
  async #follow(): Promise<void> {
    while (this.#pending.size > 0) {
      const unbuilt = [...this.#pending].filter(({ isBuilt }) => !isBuilt);
      await pMap(unbuilt, (pending) => this.#build(pending), { concurrency: availableParallelism() });
      const built = [...this.#pending].filter(({ isBuilt }) => isBuilt);
      const awaited = new Set(built.flatMap((pending) => this.#variablesOf(pending).missing.map(({ name }) => name)));
      const mayBring = ({ object }: { object: KubeObject }): boolean =>
        isFluxKustomization(object) || awaited.has(object.metadata.name);
      const next = [
        built.filter((pending) => this.#variablesOf(pending).missing.length === 0),
        built.filter(({ unit }) => unit.built.some(mayBring)).slice(0, 1),
        built,
      ].find(({ length }) => length > 0);
      if (!next) break;
      for (const pending of next) {
        this.#pending.delete(pending);
        const variables = this.#variablesOf(pending);
        const isSubstituted = pending.unit.spec.postBuild && variables.values.size + variables.missing.length > 0;
        await this.#apply(pending.unit, (text) =>
          isSubstituted ? substituteAll(text, variables) : { text, secrets: [], unknown: [] },
        );
      }
    }
    for (const { unit } of this.#pending)
      this.unfollowed.set(unit.id, `${unit.spec.sourceRef.kind} ${unit.spec.sourceRef.name}`);
  }

  async #build(pending: Pending): Promise<void> {
    const { document, unit } = pending;
    await this.#attempt(unit, document, async () => {
      const view = await this.#viewFor(document, unit.spec.sourceRef);
      if (view) await build(unit, view, unit.spec, this.#checkout.builds);
      pending.isBuilt = view !== undefined;
    });
    if (unit.fault) this.#pending.delete(pending);
  }

  async #apply(unit: Unit, substitute: (text: string) => Substituted): Promise<void> {
    await this.#attempt(unit, { file: unit.id }, () => {
      const { objects, secrets } = appliedBy(unit, substitute);
      for (const secret of secrets) this.secrets.add(secret);
      for (const document of objects) {
        const id = identityOf(refOf(document.object));
        if (isFluxKustomization(document.object) && !this.#objects.has(id)) this.#enqueue(document);
        this.#objects.set(id, document);
      }
    });
  }

  #enqueue(document: Applied): void {
    const unit = newUnit(describeObject(refOf(document.object)), document.unit);
    this.units.push(unit);
    try {
      this.#pending.add({ document, unit: Object.assign(unit, { spec: fluxFieldsOf(document.object) }) });
    } catch (error) {
      unit.fault = new FileFault(document.file, `${unit.id}: ${messageOf(error)}`);
    }
  }

  async #attempt(unit: Unit, { file }: { file: string }, work: () => Promise<void> | void): Promise<void> {
    try {
      await work();
    } catch (error) {
      unit.fault = error instanceof FileFault ? error : new FileFault(file, `${unit.id}: ${messageOf(error)}`);
    }
  }

  get #repository(): View {
    return { tree: this.#checkout.tree, originOf: (path) => path };
  }

  async #viewFor(document: Applied, source: SourceRef): Promise<View | undefined> {
    const { tree } = this.#checkout;
    const { namespace } = document.object.metadata;
    if (source.kind !== 'ExternalArtifact') {
      const folder = builtFolderOf(document);
      // A repository that is pushed to a registry or a bucket is known only by its folders.
      const isPlausible = Boolean(folder && (await tree.kind(folder)));
      return (this.#isOwn(source, namespace) ?? isPlausible) ? this.#repository : undefined;
    }
    for (const { object } of this.objects) {
      const generator = object.metadata.namespace === (source.namespace ?? namespace) ? generatorOf(object) : undefined;
      const artifact = generator?.artifacts.find(({ name }) => name === source.name);
      const copies = artifact && copiesOf(artifact);
      const own = generator?.sources.filter((one) => this.#isOwn(one, object.metadata.namespace) !== false);
      if (copies?.every((copy) => own?.some(({ alias }) => alias === sourceOf(copy).alias)))
        return artifactView(tree, copies);
    }
    return undefined;
  }

  /** Undefined where the files do not say. */
  #isOwn(source: SourceRef, from?: string): boolean | undefined {
    if (source.name === bootstrapSource) return true;
    const url = valueAt(this.#find(source, source.namespace ?? from), ['spec', 'url']);
    if (source.kind !== 'GitRepository' || typeof url !== 'string') return undefined;
    return this.isOwnUrl(url) || (this.#bootstrapUrls().length > 0 ? false : undefined);
  }

  #variablesOf({ document, unit }: Pending): Variables {
    const { namespace } = document.object.metadata;
    return variablesOf(
      unit.spec.postBuild ?? {},
      (reference) => this.#find(reference, namespace, unit.built),
      this.#checkout.variables,
    );
  }

  #find(
    { kind, name }: { kind: string; name: string },
    namespace?: string,
    more: { object: KubeObject }[] = [],
  ): KubeObject | undefined {
    const isIt = ({ object: { kind: found, metadata } }: { object: KubeObject }): boolean =>
      metadata.name === name && found === kind && (metadata.namespace ?? namespace) === namespace;
    return (this.#checkout.extras.findLast(isIt) ?? this.#objects.values().find(isIt) ?? more.find(isIt))?.object;
  }
}

/** How to reach a chart's server. It holds secrets, so it is never stored or logged. */
export interface SourceAccess {
  username?: string;
  password?: string;
  bearerToken?: string;
  githubApp?: {
    appId: string;
    installationId?: string;
    installationOwner?: string;
    privateKey: string;
    baseUrl?: string;
  };
  /** The text of a `.dockerconfigjson`, for registries. */
  dockerConfig?: string;
  /** Log in to ECR with helmq's own AWS identity. */
  awsLogin?: boolean;
  /** PEM text. `ca` is trusted beside the system's roots. */
  ca?: string;
  cert?: string;
  key?: string;
  /** Send the credentials to other hosts than the source's own. */
  passCredentials?: boolean;
  skipTlsVerify?: boolean;
  plainHttp?: boolean;
  proxyUrl?: string;
  timeoutMs?: number;
}

/** Strongest first: commit, name, semver, tag, branch. */
export interface GitRef {
  commit?: string;
  name?: string;
  semver?: string;
  tag?: string;
  branch?: string;
}

/** Strongest first: digest, semver, tag. With none, the URL's own tag or digest, else the newest stable version. */
export interface OciRef {
  digest?: string;
  semver?: string;
  semverFilter?: string;
  tag?: string;
}

/** A file that source-controller has stored, as a source's status names it. */
export interface Artifact {
  url: string;
  digest: string;
  revision: string;
}

export type ChartOrigin =
  | { type: 'inline'; base64: string }
  /** A folder that the person who runs helmq named; never a path from a resource. */
  | { type: 'folder'; path: string }
  /** For a preview: a chart of the Git repository that is checked out at `root`. */
  | { type: 'checkout'; root: string; path: string }
  | { type: 'archive'; url: string; access: SourceAccess }
  | { type: 'repository'; url: string; chart: string; version?: string; access: SourceAccess }
  | { type: 'oci'; url: string; ref: OciRef; layerMediaType?: string; access: SourceAccess }
  | { type: 'git'; url: string; ref: GitRef; path: string; submodules?: boolean; access: SourceAccess }
  /** `folder` is the source's place in the storage, as `bucket/apps/charts`. With `path`, the artifact has other files too. */
  | { type: 'artifact'; folder: string; path?: string; ref: Artifact | { lacking: string } };

/** Set to "true" on a resource, it turns on `allowDigestMismatch` for that release alone. */
export const allowDigestMismatchAnnotation = 'helmq.dev/allow-digest-mismatch';

/** How a chart is chosen and checked, where that is not helmq's usual way. No revision's digest covers them. */
export interface SourceRules {
  /** Take an archive although the repository's index gives another digest for it. */
  allowDigestMismatch?: boolean;
  /** Of versions that differ only in build metadata, take the one made last, and not the first that is listed. */
  latestBuildWins?: boolean;
  /** Choose among a Docker config's logins by the repository's path, and not by its host alone. */
  loginByPath?: boolean;
}

export interface ChartSource {
  origin: ChartOrigin;
  rules?: SourceRules;
  /** What a message calls the source: `chartContent`, or `HelmRepository apps/podinfo`. */
  field: string;
  /** The fields that only source-controller can serve. Unless `origin` is its artifact, this is a preview that skips them. */
  needsPeer?: string[];
  /** How often to look for a new version. Unset, the source is read only when the release's inputs change. */
  pollMs?: number;
  /** It names one version, so a poll wakes the release only while that fails. */
  exact?: boolean;
  /** Someone else's polling chose the ref or version in `origin`. Another one there is a new chart and no new input. */
  pinned?: boolean;
  /** A new token makes the next resolution ask the server, however fresh the last answer is. */
  refreshToken?: string;
  /** Files that replace the chart's `values.yaml`, later ones winning. In Git, paths from the repository's root. */
  valuesFiles?: { paths: string[]; ignoreMissing: boolean };
  /**
   * Build metadata for the chart's version: 12 hex digits of the commit or OCI digest, then `counter`, joined by a dot.
   * A Git chart without `revision` counts as changed only when the version in its Chart.yaml does.
   */
  versionSuffix?: { revision?: boolean; counter?: string };
  /** Drop every `values.schema.json`, so that nothing it refers to is fetched or refused. For releases that skip validation. */
  skipSchemas?: boolean;
  /** Credentials of the repositories that a Git chart's dependencies may come from, by URL. */
  dependencyAccess?: { url: string; name?: string; access: SourceAccess }[];
}

/** One exact chart, known without downloading it where the source allows that. */
export interface ResolvedChart {
  /** Changes exactly when the release should be upgraded to another chart. */
  id: string;
  /** The version that the chart will have, where it is known before the download. */
  version?: string;
  /** Where the source stood: `6.5.0@sha256:…` in a registry, `main@sha1:…` in Git, `sha256:…` of a repository's index. */
  revision?: string;
  /** When the source should be looked at again, in epoch milliseconds. */
  nextPollAt?: number;
}

/** What a revision remembers of its chart, so that the same files are known again in another archive. */
export interface ChartPackage {
  id: string;
  version: string;
  filesDigest: string;
}

/** A packaged chart that has passed the checks for untrusted input. */
export interface Chart {
  archive: Buffer;
  name: string;
  version: string;
  /** Of its files' paths and contents, whatever their order, times and compression. */
  filesDigest: string;
  hasSubcharts: boolean;
  /** The chart without templates and schemas, when it or a subchart has `crds/`. */
  crdsArchive?: Buffer;
  /** A template may call `lookup`, so what it renders may depend on the cluster's objects. */
  mayLookUp: boolean;
}

// Loaded once a run, beside the bridge. It reports what no RPC command does; installation.rs reads the report.

import { findEnvKeys } from "@earendil-works/pi-ai/compat";
import {
  DefaultResourceLoader,
  type ExtensionAPI,
  type ExtensionContext,
  getAgentDir,
  SettingsManager,
  VERSION,
} from "@earendil-works/pi-coding-agent";

interface Request {
  /** Extensions to look at beside the configured ones. */
  extensions: string[];
}

async function report(request: Request, ctx: ExtensionContext): Promise<object> {
  const [cwd, agentDir] = [ctx.cwd, getAgentDir()];
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: ctx.isProjectTrusted() });
  const only = { noSkills: true, noPromptTemplates: true, noThemes: true };
  const additionalExtensionPaths = request.extensions;
  // Only loading an extension again shows its flags to another one.
  const loader = new DefaultResourceLoader({ cwd, agentDir, settingsManager, additionalExtensionPaths, ...only });
  await loader.reload();
  const models = ctx.modelRegistry.getAvailable();
  return {
    version: VERSION,
    extensions: loader.getExtensions().extensions.map(({ resolvedPath, tools, flags }) => {
      return { path: resolvedPath, tools: [...tools.keys()], flags: [...flags.values()] };
    }),
    models: Object.fromEntries(
      models.map(({ provider, id, cost: { input, output, cacheRead, cacheWrite } }) => [
        `${provider}/${id}`,
        input + output > 0 ? { input, output, cacheRead, cacheWrite } : null,
      ]),
    ),
    keyVariables: [...new Set(models.map((model) => model.provider))].flatMap((name) => findEnvKeys(name) ?? []),
    contextFiles: loader.getAgentsFiles().agentsFiles.map(({ path, content }) => [path, content.trim()]),
  };
}

export default function probe(pi: ExtensionAPI): void {
  pi.registerCommand("ultra-probe", {
    handler: async (request, ctx) => {
      await ctx.ui.input("ultra", JSON.stringify({ report: await report(JSON.parse(request), ctx) }));
    },
  });
}

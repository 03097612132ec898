name: Install Ultra
description: Downloads a released binary of Ultra, checks its SHA-256 sum, and puts it on the PATH.

# The action's own repository and ref are read here, and nowhere else. In a step's `run` they are empty, and in its `env`
# they are the caller's, if that is another composite action.
inputs:
  version:
    description: The release, such as 1.2.3 or v1.2.3. Needed unless the action's ref is that release's tag.
    default: ${{ github.action_ref }}
  repository:
    description: The public repository that has the release, as OWNER/REPO. By default the action's own.
    default: ${{ github.action_repository }}
  sha256:
    description: The sum that the archive for this runner must have, whatever the release says.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      env:
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_REPOSITORY: ${{ inputs.repository }}
        INPUT_SHA256: ${{ inputs.sha256 }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"

name: Publish images
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  publish:
    runs-on: ubuntu-latest
    env:
      # A repository variable: the registry and namespace that the images go to.
      IMAGES: ${{ vars.IMAGES }}
    steps:
      - uses: actions/checkout@v5
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: podman login --username "$USERNAME" --password-stdin "${IMAGES%%/*}" <<<"$PASSWORD"
      - name: Build
        run: containers/build >images.txt
      - name: Push
        run: xargs --max-args 1 podman push <images.txt

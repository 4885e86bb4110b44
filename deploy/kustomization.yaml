# "kubectl apply -k deploy" runs a pool with TLS and a password. docs/deploying.md says what
# must exist first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/coordinator.yaml
  - kubernetes/worker.yaml
configMapGenerator:
  - name: quern
    files: [quern.yaml]
images:
  # Name the image that you built from the Dockerfile and pushed.
  - name: quern
    newName: quern
    newTag: devel

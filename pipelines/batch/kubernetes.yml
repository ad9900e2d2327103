# Runs one prompt over items.jsonl in four pods. They share a volume, so a pod's replacement goes on where it stopped.
# It needs Kubernetes 1.29 or later, for backoffLimitPerIndex and podReplacementPolicy.
# Afterwards, in any pod with the volume:
#   rune batch merge shards/*.jsonl --items items.jsonl --output results.jsonl
apiVersion: batch/v1
kind: Job
metadata:
  name: rune-batch
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  # A shard's file takes one writer at a time.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # An eviction or a preemption is no fault of the shard, so it costs no retry.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # Another try can't mend the settings or the host.
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 5]}
      # It would also start with a new budget.
      - action: FailIndex
        onExitCodes: {operator: In, values: [3]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rune
          image: registry.example.com/rune:0.2.0
          workingDir: /data
          command:
            - bash
            - -euc
            - |
              # Kubernetes counts from 0, and Rune from 1.
              shard=$((JOB_COMPLETION_INDEX + 1))
              exec rune batch items.jsonl -p 'Label this report as bug, question or request: {{text}}' \
                --shard "$shard/4" --jobs 16 --token-budget 2000000 --resume --output "shards/$shard.jsonl"
          # A Secret with RUNE_API_KEY and RUNE_MODEL.
          envFrom:
            - secretRef: {name: rune}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          # It needs the access mode ReadWriteMany, and its top folder must be writable by user or group 1000.
          # Set that on the storage itself: by default, Kubernetes doesn't change the owner of such a volume.
          persistentVolumeClaim: {claimName: rune-batch}

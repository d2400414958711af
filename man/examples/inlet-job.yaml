# Runs a job in eight shares, four at a time:
#   kubectl create configmap inlet-job --from-file=tasks.jsonl
#   kubectl create secret generic inlet-connections --from-env-file=connections.env   # INLET_CONNECTION_<NAME>=...
#   kubectl create -f inlet-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: inlet-
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 4
  backoffLimit: 8
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: inlet
          # Any image in which inlet's package is installed.
          image: registry.example.com/inlet
          # With the Job's name as the run's id, a pod that is replaced does not repeat a full append.
          command: [inlet, run, /job/tasks.jsonl, --shard, auto, --run-id, $(JOB_NAME)]
          env:
            # Equal to `completions`.
            - name: INLET_SHARDS
              value: "8"
            - name: JOB_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['job-name']
            # Positions are kept at the destination, so nothing is lost with the pod.
            - name: INLET_STATE
              value: /scratch/state.db
            - name: TMPDIR
              value: /scratch
          envFrom:
            - secretRef:
                name: inlet-connections
          resources:
            requests: {cpu: "2", memory: 512Mi}
          volumeMounts:
            - {name: job, mountPath: /job, readOnly: true}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: job
          configMap: {name: inlet-job}
        - name: scratch
          emptyDir: {}

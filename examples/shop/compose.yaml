services:
  web:
    image: nginx:1.27
    deploy:
      replicas: 2
      resources:
        limits:
          cpus: "0.25"
          # Set in .env. Without it, 0 means no limit.
          memory: ${WEB_MEMORY:-0}

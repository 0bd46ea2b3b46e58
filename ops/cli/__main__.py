from replik.ops.cli import main

if __name__ == "__main__":  # a process pool's children import this module too
    main()
